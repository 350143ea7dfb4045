"""The progress indicator and final summary of `tocsin replay`."""

import re
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from tocsin.archive import Archive, ArchivedPost
from tocsin.archive.filters import Filters
from tocsin.archive.queries.counts import Totals
from tocsin.board.formatting import get_priority_level
from tocsin.cli.output import handle_output_errors
from tocsin.schemas.taxonomy import Taxonomy
from tocsin.stream.replay.embedded import Replay

_TOP_STORY_COUNT = 8
_MAX_TEXT_WIDTH = 200
_LEVEL_STYLES = {"Critical": "bold red", "High": "yellow"}
_NONBREAKING_SPACE_PLACEHOLDER = "\ue000"
# Terminal control codes and bidirectional overrides.
_CONTROL_CHARACTER_PATTERN = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@contextmanager
def show_progress() -> Iterator[Callable[[object], None]]:
    """Yield a callback that displays the running counts, if standard error is a terminal."""
    with Console(stderr=True).status("Starting", refresh_per_second=4) as status:
        yield lambda counts: status.update(str(counts))


def format_summary(replay: Replay, output_directory: Path, archive: Archive) -> str:
    filters = Filters()
    with archive.open_reader() as reader:
        totals = reader.get_totals()
        stories = reader.get_top_stories(
            filters, reader.get_window(filters), totals.post_count, _TOP_STORY_COUNT
        )

    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 100)
    with console.capture() as capture:
        console.print(
            f"Read: {replay.counts}. New: {replay.new_post_count:,}. In the archive: {totals.post_count:,}.",
            soft_wrap=True,
        )
        if replay.counts.rejected:
            console.print(
                f"The rejected records, with reasons, are in {output_directory / 'dead.jsonl'}.",
                soft_wrap=True,
            )
        if stories and (taxonomy := replay.taxonomy):
            console.print("", _build_count_table(totals, taxonomy), "", _build_story_table(stories, taxonomy))
        console.print(
            f"\nSee it on the board: {_build_board_command(output_directory, archive)}", soft_wrap=True
        )
    return re.sub(r" +\n", "\n", capture.get()).replace(_NONBREAKING_SPACE_PLACEHOLDER, " ")


def print_summary(text: str) -> None:
    with handle_output_errors():
        sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "replace"))


def _create_table(*columns: Column | str) -> Table:
    return Table(*columns, box=None, pad_edge=False)


def _build_count_table(totals: Totals, taxonomy: Taxonomy) -> Table:
    table = _create_table("Intent", Column("Posts", justify="right"), "Types")
    for root in taxonomy.levels[0]:
        type_counts = Counter(
            {leaf.name: totals.types[leaf.name] for leaf in taxonomy.leaves if leaf.path[0] == root.name}
        )
        type_list = ", ".join(
            f"{name}{_NONBREAKING_SPACE_PLACEHOLDER}{count:,}"
            for name, count in type_counts.most_common()
            if count
        )
        table.add_row(Text(root.name), f"{totals.intents[root.name]:,}", Text(type_list))
    return table


def _build_story_table(stories: list[ArchivedPost], taxonomy: Taxonomy) -> Table:
    table = _create_table(
        "Priority", "Type", Column("Copies", justify="right"), Column("Most urgent", overflow="fold")
    )
    for story in stories:
        post = story.post
        priority = Text("-" if post.priority is None else f"{post.priority:.2f}")
        priority.stylize(_LEVEL_STYLES.get(get_priority_level(post.priority), ""))
        text = Text(_CONTROL_CHARACTER_PATTERN.sub(" ", post.clean_text or post.text))
        text.truncate(_MAX_TEXT_WIDTH, overflow="ellipsis")
        text.overflow = "fold"
        type_name = next((name for name in post.types if name in taxonomy.actionable), post.type)
        table.add_row(priority, Text(type_name + " (review)" * post.review), f"{story.copy_count:,}", text)
    return table


def _build_board_command(output_directory: Path, archive: Archive) -> str:
    executable = shutil.which("tocsin")
    is_on_path = executable and Path(executable).resolve() == Path(sys.argv[0]).resolve()
    is_in_output = archive.sqlite_path and archive.sqlite_path.parent == output_directory.absolute()
    address = str(output_directory) if is_in_output else archive.name
    schema_option = ["--schema", archive.schema] if archive.schema else []
    return shlex.join(
        ["tocsin" if is_on_path else sys.argv[0], "board", "--archive", address, *schema_option]
    )
