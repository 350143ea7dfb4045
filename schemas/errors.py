"""Errors that the user can fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class TocsinError(Exception):
    """The message is one line that names the cause and the fix, and contains no secret."""


@contextmanager
def require_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the imports of an optional feature, so that a missing package's error names `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise TocsinError(
            f"{purpose} needs {error.name}, which is not installed. "
            f"In Tocsin's source directory, run: pip install '.[{extra}]'"
        ) from error
