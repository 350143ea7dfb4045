"""A run maps each post id to a system's answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tocsin.model.datasets.examples import PRIORITIES, Example
from tocsin.schemas.records import Prediction
from tocsin.schemas.taxonomy import LabelPath, Taxonomy


@dataclass(frozen=True)
class Answer:
    types: tuple[str, ...]  # in rank order
    priority: float = 0.0
    path: LabelPath = ()
    position: str = ""  # file and line, for error messages


type Run = Mapping[str, Answer]


def build_run(examples: Sequence[Example], predictions: Sequence[Prediction], taxonomy: Taxonomy) -> Run:
    """Convert predictions to a run, replacing the minimum priority with 0 if it is below Medium.

    TREC-IS min-max scales a run's priorities and then clips them at Low. With a minimum of 0,
    that scaling does not lower the other priorities.
    """
    priorities = [prediction.priority or 0 for prediction in predictions]
    min_priority = min((priority for priority in priorities if priority < PRIORITIES["Medium"]), default=0)
    return {
        example.id: Answer(
            types=tuple(prediction.types),
            priority=0 if priority == min_priority else priority,
            path=taxonomy.paths_by_type[prediction.type],
        )
        for example, prediction, priority in zip(examples, predictions, priorities, strict=True)
    }
