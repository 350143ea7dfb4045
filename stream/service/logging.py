"""JSON Lines logging to standard error. Callers must never pass post text or a secret as a field."""

import sys
import traceback

import structlog
from structlog.typing import EventDict, FilteringBoundLogger


def _order_keys(_logger: object, level: str, fields: EventDict) -> EventDict:
    """Start each line with the documented keys. structlog calls the message `event`."""
    return {"time": fields.pop("time"), "level": level, "message": fields.pop("event"), **fields}


logger: FilteringBoundLogger = structlog.wrap_logger(
    structlog.WriteLogger(sys.stderr),
    processors=[
        structlog.processors.TimeStamper("iso", key="time"),
        _order_keys,
        structlog.processors.JSONRenderer(separators=(",", ":"), ensure_ascii=False),
    ],
)


def log_crash(error: BaseException) -> None:
    """Log the type and traceback of `error`. Its message is omitted, since it may contain post text."""
    frames = [
        f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(error.__traceback__)
    ]
    logger.error("crashed", error=type(error).__name__, traceback=frames)
