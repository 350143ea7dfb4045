"""The embedded replay: scores records, and writes the archive and the topic files, in one process."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread

from tocsin.archive import Archive
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.records import DeadLetter, Parsed, Post, Scored
from tocsin.stream.dead_letters import replace_rejected_records
from tocsin.stream.pipeline import run_pipeline
from tocsin.stream.processor import Processor, RecordCounts
from tocsin.stream.replay.output_directory import OutputDirectory
from tocsin.stream.replay.saved_options import ModelNotFoundError

_MIN_REFRESH_INTERVAL_SECONDS = 1
_MAX_REFRESH_TIME_FRACTION = 0.05


class Replay:
    """If `processor` is an error, the first post raises it. Deletions must not depend on a model."""

    def __init__(
        self, output_directory: Path, archive: Archive, processor: Processor | ModelNotFoundError
    ) -> None:
        self.counts, self.new_post_count = RecordCounts(), 0
        self.taxonomy = processor.classifier.taxonomy if isinstance(processor, Processor) else None
        self._archive, self._processor = archive, processor
        self._directory = OutputDirectory(
            output_directory, archive, self.taxonomy.topics if self.taxonomy else ()
        )

    def run(self, records: Iterable[Parsed], report_progress: Callable[[RecordCounts], None]) -> None:
        directory = self._directory

        def write_batch(batch: list[Scored]) -> None:
            with directory.lock:
                self._store_batch(batch)
            report_progress(self.counts)

        directory.register_in_archive()
        directory.refresh_files()  # completes the files of a killed replay
        finished_event = Event()
        refresh_thread = Thread(target=self._run_refresh_loop, args=[finished_event])
        refresh_thread.start()
        try:
            run_pipeline(records, self._process_batch, write_batch)
        finally:
            finished_event.set()
            refresh_thread.join()
            if directory.is_stale:
                directory.refresh_files()
        with directory.lock:
            directory.files.rewrite_surges()

    def _process_batch(self, records: Sequence[Parsed]) -> list[Scored]:
        if isinstance(self._processor, Processor):
            return self._processor.process_batch(records)
        notices: list[Scored] = [record for record in records if not isinstance(record, Post)]
        if len(notices) < len(records):
            raise self._processor
        return notices

    def _store_batch(self, batch: list[Scored]) -> None:
        result = self._archive.write_batch(batch)
        records = replace_rejected_records(batch, result.rejected)
        new_dead_letters = self._archive.store_dead_letters(
            [record for record in records if isinstance(record, DeadLetter)]
        )
        self._directory.files.append_records(result.messages, new_dead_letters)
        self.counts.add_records(records)
        self.new_post_count += result.inserted_count

    def _run_refresh_loop(self, finished_event: Event) -> None:
        """Erase deleted posts, using at most 5% of elapsed time. A live feed may never reach its end."""
        refresh_seconds = 0.0
        while not finished_event.wait(
            max(_MIN_REFRESH_INTERVAL_SECONDS, refresh_seconds / _MAX_REFRESH_TIME_FRACTION)
        ):
            start_time = time.monotonic()
            with suppress(OSError, TocsinError):  # `run` reports a persistent error at the end
                if self._directory.is_stale:
                    self._directory.refresh_files(wait_for_readers=False)
            refresh_seconds = time.monotonic() - start_time
