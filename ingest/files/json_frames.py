"""Split JSON text into records: JSON Lines, pretty-printed or concatenated values, and arrays of any length.

This scanner only counts brackets, and resynchronizes at the next line that starts a record, so an invalid
record does not affect the others. A streaming parser such as ijson cannot replace it: that stops at the first
error, reports no offsets for a dead letter's `position` and `raw`, and buffers a string of any size.
"""

import re
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field

from tocsin.ingest.files.source import Frame
from tocsin.ingest.json_decoding import decode_json
from tocsin.schemas.limits import MAX_RAW_BYTES, MAX_RECORD_BYTES, ParseError, build_size_error

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_NEXT_BRACKETS = re.compile(
    rf'(?:[^][{{}}"]++|{_STRING})*+(?:(?P<opening>[\[{{]++)|(?P<closing>[\]}}]++))?', re.DOTALL
)
_SCALAR_ITEM = re.compile(rf'(?:[^][{{,"]++|{_STRING}|")*+', re.DOTALL)
_WHITESPACE = re.compile(r"[\s\ufeff]*+")
_SEPARATOR = re.compile(r"[\s\ufeff,]*+")
_ARRAY_INDENT = re.compile(r"[ \t\[,]*+")
# X's personal archive assigns the array to a JavaScript variable.
_ARRAY_START = re.compile(r"(?:window\.YTD\.[\w.]++\s*+=\s*+)?\[(?=\s*+(?:[{\]]|$))")
_EVENT_LIST_START = re.compile(rf"[{{,]?\s*+({_STRING})\s*+:\s*+\[")


@dataclass
class _PartialRecord:
    line_number: int
    indent: int
    parts: list[str] = field(default_factory=list)
    size: int = 0
    depth: int = 0
    last_character: str = ""  # ignoring whitespace
    string_prefix: str = ""  # reopens a string that continues in the next fragment of a long line
    may_be_event_list: bool = True

    def append_text(self, text: str) -> None:
        if self.size <= MAX_RECORD_BYTES:
            self.parts.append(text)
        self.size += len(text)
        self.last_character = text.rstrip()[-1:] or self.last_character

    def ends_before(self, line: str) -> bool:
        """Whether `line` cannot continue this record."""
        content = line.lstrip()
        indent = len(line) - len(content)
        if content[:1] == '"' and indent <= self.indent and self.parts == ["{\n"]:
            self.indent = -1  # pretty-printed with zero indentation
        if not content or content[0] in '"]}':
            return False
        return indent <= self.indent or (content[0] == "{" and self.last_character not in "[:,")


class _Scanner:
    """The `_scan_*` methods yield completed frames, and return the offset at which scanning continues."""

    def __init__(self) -> None:
        self.record: _PartialRecord | None = None
        self.is_in_array = False
        self.is_after_array = False
        self.event_json: str | None = None  # the key of the current TREC-IS event list

    def feed_fragment(self, line_number: int, fragment: str, is_line_start: bool) -> Iterator[Frame]:
        if self.record and is_line_start and self.record.ends_before(fragment):
            yield self.close_record()
        if not self.record and fragment[0] == "{" and (frame := self._decode_line(line_number, fragment)):
            yield frame
            return
        offset = 0
        if self.record and (prefix := self.record.string_prefix):
            fragment, self.record.string_prefix = prefix + fragment, ""
            offset = yield from self._scan_record(self.record, fragment, 0, prefix_length=len(prefix))
        indent = _skip_match(
            _ARRAY_INDENT if self.is_in_array or fragment[0] == "[" else _WHITESPACE, fragment, 0
        )
        while offset < len(fragment):
            if self.record:
                offset = yield from self._scan_record(self.record, fragment, offset)
            elif (offset := _skip_match(_WHITESPACE, fragment, offset)) < len(fragment):
                offset = yield from self._scan_between_records(
                    line_number, fragment, offset, min(indent, offset)
                )

    def close_record(self) -> Frame:
        record, self.record = self.record, None
        assert record
        text = "".join(record.parts)
        if record.size > MAX_RECORD_BYTES:
            return Frame(record.line_number, text[: MAX_RAW_BYTES + 1], build_size_error())
        return self._build_frame(record.line_number, text.rstrip())

    def _build_frame(self, line_number: int, text: str) -> Frame:
        try:
            value = decode_json(text)
            if self.event_json and self.is_in_array and isinstance(value, dict):
                value["event"] = decode_json(self.event_json)
        except ParseError as error:
            value = error
        return Frame(line_number, text, value)

    def _decode_line(self, line_number: int, line: str) -> Frame | None:
        """Fast path for a line that is exactly one valid object."""
        text = line.rstrip()
        frame = self._build_frame(line_number, text.removesuffix(",")) if text.endswith(("}", "},")) else None
        return frame if frame and not isinstance(frame.value, ParseError) else None

    def _scan_between_records(
        self, line_number: int, fragment: str, offset: int, indent: int
    ) -> Generator[Frame, None, int]:
        """Consume array punctuation or one non-container value, or open a record."""
        character = fragment[offset]
        if self.is_in_array and character in ",]":
            self.is_in_array, self.is_after_array = character == ",", character == "]"
            return offset + 1
        if self.is_after_array and self.event_json and (match := _EVENT_LIST_START.match(fragment, offset)):
            self.is_in_array, self.is_after_array, self.event_json = True, False, match[1]
            return match.end()
        if self.is_after_array and character in ",;}":
            self.event_json = self.event_json if character == "," else None
            return offset + 1
        self.is_after_array = False
        if not self.is_in_array and (match := _ARRAY_START.match(fragment, offset)):
            self.is_in_array, self.event_json = True, None
            return match.end()
        self.record = _PartialRecord(line_number, indent, may_be_event_list=not self.is_in_array)
        if character in "{[":
            return offset
        end = _skip_match(_SCALAR_ITEM, fragment, offset) if self.is_in_array else len(fragment)
        self.record.append_text(fragment[offset:end])
        if end < len(fragment) or fragment.endswith("\n") or self.record.size <= MAX_RECORD_BYTES:
            yield self.close_record()
        return end

    def _scan_record(
        self, record: _PartialRecord, fragment: str, offset: int, prefix_length: int = 0
    ) -> Generator[Frame, None, int]:
        """Consume text up to the end of `record` or of `fragment`."""
        start = offset + prefix_length
        if record.size > MAX_RECORD_BYTES and not (self.is_in_array and record.depth):
            record.indent = max(record.indent, 0)
            return len(fragment)  # already too large; resynchronize at the start of a line
        while (match := _NEXT_BRACKETS.match(fragment, offset)) and match.lastindex:
            offset = match.end()
            record.depth += len(match["opening"]) if match["opening"] else -len(match["closing"])
            if record.depth <= 0:
                offset += record.depth  # surplus closing brackets belong to the enclosing array
                record.append_text(fragment[start:offset])
                if not self.is_in_array:
                    end, offset = offset, _skip_match(_SEPARATOR, fragment, offset)
                    if fragment[offset : offset + 1] not in "{[":  # trailing text invalidates the line
                        record.append_text(fragment[end:])
                        offset = len(fragment)
                yield self.close_record()
                return offset
            if match["closing"] and record.depth <= 2 and record.may_be_event_list:
                record.may_be_event_list = False
                end = offset - (2 - record.depth)
                if frame := self._enter_event_list(record, fragment[start:end]):
                    yield frame
                    return end
        record.append_text(fragment[start:])
        if match and match.end() < len(fragment) and not fragment.endswith("\n"):
            backslash_count = len(fragment) - len(fragment.rstrip("\\"))
            record.string_prefix = '"\\' if backslash_count % 2 else '"'
        return len(fragment)

    def _enter_event_list(self, record: _PartialRecord, remainder: str) -> Frame | None:
        """If `record` starts as `{event: [{"identifier": ...`, stream its items, and return the first."""
        text = "".join([*record.parts, remainder])
        match = _EVENT_LIST_START.match(text)
        if not match or '"identifier"' not in text:
            return None
        self.record, self.is_in_array, self.event_json = None, True, match[1]
        item = text[match.end() :].lstrip()
        return self._build_frame(record.line_number + text.count("\n", 0, len(text) - len(item)), item)


def _skip_match(pattern: re.Pattern[str], text: str, offset: int) -> int:
    match = pattern.match(text, offset)
    return match.end() if match else offset


def iter_json_frames(lines: Iterable[tuple[int, str]]) -> Iterator[Frame]:
    """Yield one frame for each record in `lines`, the output of `source.iter_lines`."""
    scanner, previous_number = _Scanner(), 0
    for line_number, fragment in lines:
        yield from scanner.feed_fragment(line_number, fragment, is_line_start=line_number != previous_number)
        previous_number = line_number
    if scanner.record:
        yield scanner.close_record()
