"""Progress bars, on standard error."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.progress import track

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def track_progress[Item](items: Sequence[Item], title: str) -> Iterable[Item]:
    return track(items, title, console=console, transient=True, disable=not console.is_terminal)
