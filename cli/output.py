"""Error handling for standard output: a closed pipe or a full disk."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from typer import Exit

from tocsin.schemas.errors import TocsinError


@contextmanager
def handle_output_errors() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again at exit
        if isinstance(error, BrokenPipeError):  # the reader exited, as `head` does
            raise Exit from None
        raise TocsinError(f"cannot write the output: {error.strerror}; redirect it elsewhere") from error
