"""Isolation of the records that the database rejects, so that the rest of their batch is stored."""

from tocsin.archive import writer
from tocsin.archive.database import ArchiveUnavailableError, Database, RecordRejectedError
from tocsin.archive.messages import PartitionCounts
from tocsin.archive.transaction import begin_transaction
from tocsin.archive.writer import Batch, WriteResult


def write_valid_records(database: Database, batch: Batch, partition_counts: PartitionCounts) -> WriteResult:
    rejected: dict[int, str] = {}
    while True:
        indexes = [index for index in range(len(batch)) if index not in rejected]
        try:
            with begin_transaction(database) as transaction:
                accepted = [batch[index] for index in indexes]
                result = writer.apply_batch(transaction, accepted, partition_counts)
        except RecordRejectedError as error:
            rejected |= _find_rejected_records(database, batch, indexes, error)
        else:
            result.rejected = rejected
            return result


def _find_rejected_records(
    database: Database, batch: Batch, indexes: list[int], error: RecordRejectedError
) -> dict[int, str]:
    """Bisect `indexes` in rolled-back transactions, and return the error for each rejected index."""
    if len(indexes) == 1:
        return {indexes[0]: str(error)}
    rejected: dict[int, str] = {}
    middle = len(indexes) // 2
    for half in indexes[:middle], indexes[middle:]:
        try:
            with begin_transaction(database, is_dry_run=True) as transaction:
                writer.apply_batch(transaction, [batch[index] for index in half], {})
        except RecordRejectedError as half_error:
            rejected |= _find_rejected_records(database, batch, half, half_error)
    if not rejected:
        raise ArchiveUnavailableError(
            f"{database.name} rejected a batch of {len(indexes)} records, but accepts each half. {error}."
        )
    return rejected
