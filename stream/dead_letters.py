"""Dead letters for records that fail after parsing: in the model, in the archive, or on a size limit."""

from collections.abc import Mapping, Sequence

from tocsin.schemas.limits import MAX_RAW_BYTES
from tocsin.schemas.records import DeadLetter, Post, Scored, serialize_record


def build_model_dead_letter(post: Post, error: Exception) -> DeadLetter:
    detail = f"the model raised {type(error).__name__}"  # str(error) might contain the post's text
    letter = DeadLetter(reason="model", detail=detail, position=post.key, raw=serialize_record(post))
    return _truncate_raw(letter, MAX_RAW_BYTES)


def build_oversize_dead_letter(key: str, value: bytes, topic: str, position: str) -> DeadLetter:
    detail = f"{key} takes {len(value):,} bytes, more than the topic {topic} allows"
    return DeadLetter(reason="too_large", detail=detail, position=position, raw=value)


def replace_rejected_records(records: Sequence[Scored], rejections: Mapping[int, str]) -> list[Scored]:
    """Replace the records that the archive rejected with dead letters. `rejections` maps index to cause."""
    replaced = list(records)
    for index, cause in rejections.items():
        record = records[index]
        position = getattr(record, "key", "")
        replaced[index] = DeadLetter(
            reason="archive", detail=cause, position=position, raw=serialize_record(record)
        )
    return replaced


def serialize_dead_letter(letter: DeadLetter, max_bytes: int) -> bytes:
    """Serialize `letter`, truncating its `raw` field until the result fits in `max_bytes`."""
    while len(value := serialize_record(letter)) > max_bytes and letter.raw:
        letter = _truncate_raw(letter, len(letter.raw) * max_bytes // len(value) * 9 // 10)
    return value


def _truncate_raw(letter: DeadLetter, max_raw_bytes: int) -> DeadLetter:
    if len(letter.raw) <= max_raw_bytes:
        return letter
    return letter.model_copy(update={"raw": letter.raw[:max_raw_bytes], "truncated": True})
