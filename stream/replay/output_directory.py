"""A replay's output directory. Several processes can write to it: each takes its lock for one step."""

import errno
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from uuid import uuid4

import orjson
from filelock import FileLock, Timeout
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_when_event_set

from tocsin.archive import Archive
from tocsin.archive.database import SQLITE_FILE_NAME
from tocsin.schemas.errors import TocsinError
from tocsin.stream.replay.topic_files import TopicFiles

_LOCK_FILE_NAME = ".lock"
_LOCK_TIMEOUT_SECONDS = 2  # per attempt; the stop event is checked between attempts
_LOCK_POLL_SECONDS = 0.005
# For an archive outside the directory: a setting maps each directory to the token in its token file.
_DIRECTORIES_SETTING, _TOKEN_FILE_NAME = "output_directories", ".token"
_MAX_REGISTERED_DIRECTORIES = 1000


class OutputDirectory:
    def __init__(self, path: Path, archive: Archive, topics: Collection[str] = ()) -> None:
        self.path, self._archive = path, archive
        self.lock = _create_lock(path)  # also excludes other threads
        self.files = TopicFiles(path, archive, topics)
        self._change_id: str | None = None

    @property
    def is_stale(self) -> bool:
        """Whether any process has changed or deleted a post since the last `refresh_files`."""
        return self._archive.get_change_id() != self._change_id

    def refresh_files(self, *, wait_for_readers: bool = True) -> None:
        """Rewrite the files from the archive, and erase deleted text from a SQLite archive."""
        with self.lock:
            change_id = self._archive.get_change_id()
            self.files.rewrite_records()
            self._archive.erase_deleted_data(wait_for_readers=wait_for_readers)
            self._change_id = change_id

    def register_in_archive(self) -> None:
        """Make this directory known to `find_output_directories`."""
        token_path = self.path / _TOKEN_FILE_NAME
        if _get_own_directory(self._archive) == self.path.resolve():
            token_path.unlink(missing_ok=True)
        elif self.path.resolve() not in find_output_directories(self._archive):
            token = uuid4().hex
            token_path.write_text(token)
            tokens = [*_get_tokens(self._archive).items(), (str(self.path.resolve()), token)]
            setting = orjson.dumps(dict(tokens[-_MAX_REGISTERED_DIRECTORIES:])).decode()
            self._archive.set_setting(_DIRECTORIES_SETTING, setting)


def find_output_directories(archive: Archive) -> list[Path]:
    """Return the directories on this machine whose files are derived from `archive`."""
    directories = [
        Path(path)
        for path, token in _get_tokens(archive).items()
        if (token_path := Path(path, _TOKEN_FILE_NAME)).is_file() and token_path.read_text() == token
    ]
    own_directory = _get_own_directory(archive)
    return (
        [own_directory, *directories]
        if own_directory and (own_directory / "topics").is_dir()
        else directories
    )


def refresh_output_directories(archive: Archive) -> None:
    for path in find_output_directories(archive):
        with translate_write_errors(path):
            directory = OutputDirectory(path, archive)
            directory.refresh_files()
            with directory.lock:
                directory.files.rewrite_surges()
    archive.erase_deleted_data()


@contextmanager
def lock_output_directory(
    path: Path, stop_event: Event, notify_user: Callable[[str], None]
) -> Iterator[None]:
    """Create the directory `path` and lock it. Refuse it if a replay would overwrite other files."""

    def report_first_timeout(state: RetryCallState) -> None:
        if state.attempt_number == 1:
            notify_user(f"Another process is writing to {path}. Waiting for its lock.")

    is_new = not any((path / name).exists() for name in (_LOCK_FILE_NAME, SQLITE_FILE_NAME))
    if is_new and (existing := [*path.glob("dead.jsonl"), *path.glob("topics/*.jsonl")]):
        raise TocsinError(
            f"{existing[0]} was not written by a replay, and could be overwritten. Choose another --out."
        )
    retrying = Retrying(
        retry=retry_if_exception_type(Timeout),
        stop=stop_when_event_set(stop_event),
        after=report_first_timeout,
        reraise=True,
    )
    path.mkdir(parents=True, exist_ok=True)
    try:
        with retrying(_create_lock(path).acquire, _LOCK_TIMEOUT_SECONDS):
            yield
    except Timeout:
        raise TocsinError(
            f"Stopped while another process held the lock on {path}. Nothing was read."
        ) from None


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = (
            "The disk is full: free some space, then run this again." if is_full else "Choose another --out."
        )
        raise TocsinError(f"Cannot write to {path}: {error.strerror}. {fix}") from None


def _create_lock(path: Path) -> FileLock:
    return FileLock(path / _LOCK_FILE_NAME, poll_interval=_LOCK_POLL_SECONDS)


def _get_own_directory(archive: Archive) -> Path | None:
    path = archive.sqlite_path
    return path.resolve().parent if path and path.name == SQLITE_FILE_NAME else None


def _get_tokens(archive: Archive) -> dict[str, str]:
    return orjson.loads(archive.get_setting(_DIRECTORIES_SETTING) or "{}")
