"""The `tocsin` command. Commands import the library only when they run, so that `--help` starts quickly."""

import gc
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from tocsin.cli.board import board
from tocsin.cli.classify import classify
from tocsin.cli.evaluate import evaluate
from tocsin.cli.export import export
from tocsin.cli.migrate import migrate
from tocsin.cli.move import move
from tocsin.cli.purge import purge
from tocsin.cli.replay import replay
from tocsin.cli.republish import republish
from tocsin.cli.rescore import rescore
from tocsin.cli.surge import surge
from tocsin.cli.train import train
from tocsin.cli.worker import worker
from tocsin.schemas.errors import TocsinError

COMMANDS: list[Callable[..., None]] = [
    classify,
    replay,
    board,
    export,
    rescore,
    purge,
    migrate,
    worker,
    surge,
    republish,
    move,
    train,
    evaluate,
]

app = typer.Typer(
    help="Find the posts that matter in a live incident feed. Set any option as TOCSIN_<OPTION> too.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in COMMANDS:
    app.command(context_settings={"auto_envvar_prefix": "TOCSIN"})(command)


def print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"tocsin {version('tocsin')}")
        raise typer.Exit


@app.callback()
def declare_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=print_version, is_eager=True, help="Print the version and exit."),
    ] = False,
) -> None:
    pass


def main() -> None:
    # A batch allocates thousands of short-lived acyclic objects, so run the garbage collector less often.
    gc.set_threshold(50_000)
    try:
        exit_code = app(sys.argv[1:] or ["--help"], prog_name="tocsin", standalone_mode=False)
    except typer.TyperException as error:
        print(f"tocsin: {error.format_message()} See --help.", file=sys.stderr)
        exit_code = error.exit_code
    except TocsinError as error:
        print(f"tocsin: {error}", file=sys.stderr)
        exit_code = 1
    except OSError as error:
        print(
            f"tocsin: {error.filename or 'a file'}: {error.strerror or error}; check the path and the disk",
            file=sys.stderr,
        )
        exit_code = 1
    sys.exit(exit_code)
