"""Parse the timestamp formats of platforms and spreadsheets."""

import re
from datetime import UTC, datetime, timedelta
from typing import Literal

import dateutil.parser
import dateutil.tz

from tocsin.schemas.limits import ParseError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_SNOWFLAKE_EPOCH_MS = 1288834974657
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_TWITTER_FORMAT = re.compile(r"\w{3} (\w{3}) (\d\d) (\d\d:\d\d:\d\d) ([+-]\d{4}) (\d{4})")
_NUMBER = re.compile(r"(?!\d{8}$|\d{14}$)\d+([.,]\d+)?")  # 8 or 14 digits are YYYYMMDD[hhmmss]
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2\d\d")

DateOrder = Literal["day-first", "month-first"]


def is_snowflake(id: str) -> bool:
    """Snowflake ids reached 15 digits within a day. Row, phone and ticket numbers are shorter."""
    return 15 <= len(id) <= 19 and id.isascii() and id.isdigit() and id[0] != "0" and int(id) < 1 << 63


def parse_timestamp(value: object, order: DateOrder | None = None) -> datetime | None:
    """Return `value` in UTC, or None if it is not a timestamp. A naive timestamp is assumed to be UTC."""
    return _convert_to_utc(_parse_value(value, order))


def parse_tweet_timestamp(value: object, id: str, order: DateOrder | None = None) -> datetime | None:
    """Like `parse_timestamp`, but the time in a snowflake `id` overrides a naive or invalid `value`."""
    if not is_snowflake(id):
        return parse_timestamp(value, order)
    try:
        parsed = _parse_value(value, order)
    except ParseError:
        parsed = None
    if parsed and parsed.tzinfo and (time := _convert_to_utc(parsed)):
        return time
    return _EPOCH + timedelta(milliseconds=(int(id) >> 22) + _SNOWFLAKE_EPOCH_MS)


def _convert_to_utc(time: datetime | None) -> datetime | None:
    if time is None or not 1970 < time.year < 2200:  # placeholders for "unknown"
        return None
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _parse_value(value: object, order: DateOrder | None) -> datetime | None:
    try:
        if isinstance(value, str) and len(value) < 100:
            return _parse_string(value.strip(), order)
        if isinstance(value, int | float):
            return _parse_number(value)
    except ValueError, ArithmeticError:
        pass
    return None


def _parse_number(number: float) -> datetime:
    if 30_000 < number < 100_000:
        return (_SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))).replace(tzinfo=None)
    units_per_second = next((unit for unit in (1, 10**3, 10**6) if number < unit * 10**10), 10**9)
    return _EPOCH + timedelta(microseconds=number * 10**6 // units_per_second)


def _parse_string(text: str, order: DateOrder | None) -> datetime | None:
    if match := _TWITTER_FORMAT.fullmatch(text):  # fast path: dateutil would dominate parsing time
        month, day, time_of_day, zone, year = match.groups()
        text = f"{year}-{_MONTHS.index(month.title()) // 3 + 1:02}-{day}T{time_of_day}{zone}"
    elif _NUMBER.fullmatch(text):
        return _parse_number(float(text.replace(",", ".")))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _parse_with_dateutil(text, order)


def _parse_with_dateutil(text: str, order: DateOrder | None) -> datetime | None:
    day_first = False
    if date := _DAY_AND_MONTH.search(text):
        first, separator, second = int(date[1]), date[2], int(date[3])
        if order is None and separator != "." and first != second and max(first, second) <= 12:
            fix = "pass --dates day-first or --dates month-first"
            raise ParseError("bad_time", f"the date {text!r} is ambiguous; {fix}")
        day_first = order != "month-first"
    # dateutil parses "GMT+2" as POSIX does, as UTC-2, and takes a missing year from `default`.
    text = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)", "", text)
    time = dateutil.parser.parse(text, default=datetime.min, dayfirst=day_first, tzinfos=_resolve_timezone)
    time.utcoffset()  # raises for an offset of a day or more
    return time


def _resolve_timezone(name: str | None, offset: int | None) -> dateutil.tz.tzoffset | None:
    if name and offset is None:
        raise ValueError("an abbreviation such as CST or IST is ambiguous")
    return None if offset is None else dateutil.tz.tzoffset(name, offset)
