"""A replay's JSON Lines files. They are derived from the archive, and can be regenerated at any time."""

import filecmp
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import TextIO

from tocsin.archive import Archive, Message
from tocsin.schemas.records import serialize_record
from tocsin.stream.surges import find_surges

_RECORD_PREFIX = b'{"key":"'


class TopicFiles:
    def __init__(self, output_directory: Path, archive: Archive, topics: Collection[str]) -> None:
        self._output_directory, self._archive, self._topics = output_directory, archive, topics
        (output_directory / "topics").mkdir(exist_ok=True)

    def append_records(self, messages: Iterable[Message], dead_letters: Iterable[bytes]) -> None:
        lines_by_topic = defaultdict(list, dead=list(dead_letters))
        for message in messages:
            if message.value:
                lines_by_topic[message.topic].append(message.value)
        for topic, lines in lines_by_topic.items():
            if lines:
                with self._get_path(topic).open("ab") as file:
                    file.write(b"\n".join(lines) + b"\n")

    def rewrite_records(self) -> None:
        """Regenerate the posts and dead letters. A topic with no post left gets an empty file."""
        earlier_topics = self._archive.get_historical_topics() | {"actionable", "review"}
        topics = {*self._topics, *filter(self._has_records, earlier_topics - set(self._topics)), "dead"}
        dead_letters = ((["dead"], record) for record in self._archive.iter_dead_letters())
        self._replace_files(topics, chain(self._archive.iter_topic_records(), dead_letters))

    def rewrite_surges(self) -> None:
        surges = find_surges(self._archive.iter_observations())
        self._replace_files(["surges"], ((["surges"], serialize_record(surge).decode()) for surge in surges))

    def _has_records(self, topic: str) -> bool:
        """False for a missing file, and for a user's own file that has the name of an earlier topic."""
        self._get_temporary_path(topic).unlink(missing_ok=True)  # left by a killed replay
        if not (path := self._get_path(topic)).is_file():
            return False
        with path.open("rb") as file:
            return file.read(len(_RECORD_PREFIX)) == _RECORD_PREFIX

    def _get_path(self, topic: str) -> Path:
        return self._output_directory / ("" if topic == "dead" else "topics") / f"{topic}.jsonl"

    def _get_temporary_path(self, topic: str) -> Path:
        return self._get_path(topic).with_name(f".{topic}.draft")

    def _replace_files(self, topics: Iterable[str], records: Iterator[tuple[list[str], str]]) -> None:
        """Replace each file atomically, and only if it differs, so that `tail -F` does not repeat lines."""
        with ExitStack() as cleanup:

            def open_temporary_file(topic: str) -> TextIO:
                path = self._get_temporary_path(topic)
                cleanup.callback(path.unlink, missing_ok=True)
                return cleanup.enter_context(path.open("w", encoding="utf-8", newline=""))

            temporary_files = {topic: open_temporary_file(topic) for topic in topics}
            for record_topics, record in records:
                for topic in record_topics:
                    if topic not in temporary_files:  # another model scored this post
                        temporary_files[topic] = open_temporary_file(topic)
                    temporary_files[topic].write(f"{record}\n")
            for topic, file in temporary_files.items():
                file.close()
                path = self._get_path(topic)
                if not (path.exists() and filecmp.cmp(file.name, path, shallow=False)):
                    self._get_temporary_path(topic).replace(path)
