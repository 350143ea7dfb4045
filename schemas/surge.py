"""The record on the surges topic."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel, Field


class Observation(NamedTuple):
    """The fields of a Triage that the surge rule reads. Tuples sort in the order that the rule requires."""

    created_at: datetime
    key: str
    event: str | None
    story: str
    types: Sequence[str]
    is_update: bool = False  # republished or rescored: it counts only in baselines


class Surge(BaseModel):
    """The story count of one type in one event rose above its recent baseline."""

    key: str = Field(description="`event/type/start`: there is at most one alert for each.")
    event: str | None
    type: str
    start: datetime = Field(description="The start of the window, in event time (`created_at`).")
    end: datetime
    at: datetime = Field(description="The time of the post that raised the alert.")
    count: int = Field(description="Distinct stories in the window so far. More may follow.")
    baseline: float = Field(description="The mean count of the windows before it.")
    examples: list[str] = Field(description="Keys of a few posts, each from a different story.")
