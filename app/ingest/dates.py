"""Read a column of dates in the forms that forums and spreadsheets write, and never guess."""

from typing import NamedTuple

import polars as pl

from app.clock import SECOND
from app.errors import UserError

ORDERS = ("day-first", "month-first")
EPOCH_FORMAT = "%s"
SPREADSHEET_FORMAT = "spreadsheet"
SPREADSHEET_DAY_OF_1970 = 25569
COMPACT = r"^((?:19|20)[0-9]{2})(0[1-9]|1[0-2])([0-3][0-9])(?:([0-2][0-9])([0-5][0-9])([0-5][0-9])?)?$"
# Smaller numbers, such as a spreadsheet's 45296.5, are hardly times before March 1973.
SMALLEST_EPOCH = 10**8

PATTERN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?"
    r"(?<a>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/., ]) ?(?<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+"
    r"(?<c>[0-9]{1,4})"
    r"(?:(?:t|,?\s+(?:at\s+)?)(?<hour>[0-9]{1,2})[:.](?<minute>[0-9]{2})(?:[:.](?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?)?"
    r"\s*(?<zone>[a-z]{1,4})?\s*(?:(?<sign>[-+])(?<zone_hours>[0-9]{1,2}):?(?<zone_minutes>[0-9]{2})?)?$"
)
MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:length]: number for number, name in enumerate(MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
# Hours east of UTC. CST, IST and BST each name several zones, so they need --timezone.
ZONES = {
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3},
    **{"jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
    **{"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}


class Dates(NamedTuple):
    micros: pl.Series
    """Null where the text is no date."""
    zoneless: int
    """How many had no zone of their own."""


def read_dates(texts: pl.Series, timezone: str | None = None, date_format: str | None = None) -> Dates:
    """`date_format` is `day-first`, `month-first`, `spreadsheet` or a strftime pattern."""
    _check_timezone(timezone)
    if date_format == SPREADSHEET_FORMAT:
        seconds = ((pl.lit(texts).cast(pl.Float64, strict=False) - SPREADSHEET_DAY_OF_1970) * 86_400).round()
        wall_clock = (seconds * SECOND).cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
        return Dates(pl.select(_localise(wall_clock, timezone)).to_series(), texts.count())
    if date_format not in (None, EPOCH_FORMAT, *ORDERS):
        return _read_by_pattern(texts, date_format or "", timezone)
    text = pl.col("text")
    iso = text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", strict=False, cache=False).dt.epoch("us")
    frame = texts.rename("text").to_frame()
    if date_format is None and texts.str.contains(COMPACT).all():
        frame = frame.select(text.str.pad_end(14, "0").str.replace(COMPACT, "$1-$2-$3 $4:$5:$6"))
    frame = frame.with_columns(
        micros=pl.coalesce(iso, _epoch(text, 0 if date_format == EPOCH_FORMAT else SMALLEST_EPOCH))
    )
    rest = frame.with_row_index().filter(pl.col("micros").is_null(), text.is_not_null())
    if rest.is_empty():
        return Dates(frame["micros"], 0)
    spelled = _read_spelled(rest["text"], timezone, date_format)
    return Dates(frame["micros"].scatter(rest["index"], spelled.micros), spelled.zoneless)


def _check_timezone(timezone: str | None) -> None:
    try:
        pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(timezone)
    except pl.exceptions.PolarsError as error:
        raise UserError(f"--timezone: {timezone!r} is unknown. Use a name such as Europe/Berlin or UTC.") from error


def _epoch(text: pl.Expr, smallest: int) -> pl.Expr:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by their size."""
    number = text.cast(pl.Float64, strict=False)
    scale = pl.when(number < 1e11).then(1e6).when(number < 1e14).then(1e3).when(number < 1e17).then(1.0).otherwise(1e-3)
    return pl.when(number >= smallest).then((number * scale).round().cast(pl.Int64, strict=False))


def _read_by_pattern(texts: pl.Series, pattern: str, timezone: str | None) -> Dates:
    try:
        times = texts.str.to_datetime(pattern, time_unit="us", strict=False) if "%" in pattern else None
    except pl.exceptions.PolarsError:
        times = None
    if times is None:
        raise UserError(
            f"--date-format: {pattern!r} is not day-first, month-first or a pattern such as '%d/%m/%Y %H:%M'."
        )
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        return Dates(times.dt.epoch("us"), 0)
    return Dates(pl.select(_localise(pl.lit(times), timezone)).to_series(), times.count())


def _read_spelled(texts: pl.Series, timezone: str | None, order: str | None) -> Dates:
    parts = texts.to_frame().with_columns(pl.col("text").str.to_lowercase().str.extract_groups(PATTERN).struct.unnest())

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False)

    def month_in(name: str) -> pl.Expr:
        return pl.col(name).replace_strict(MONTHS, default=number(name), return_dtype=pl.Int64)

    year_first = number("a").is_not_null() & (pl.col("a").str.len_chars() == 4)
    in_digits = ~year_first & number("a").is_not_null() & number("b").is_not_null()
    digits = parts.filter(in_digits).with_columns(number("a"), number("b"))
    day_first = (order or _decide_order(digits)) == "day-first"
    month_first = number("a").is_null() | (in_digits & (not day_first))
    written_year = pl.when(year_first).then(number("a")).otherwise(number("c"))
    year = pl.when(written_year < 70).then(2000).when(written_year < 100).then(1900).otherwise(0) + written_year
    month = pl.when(month_first).then(month_in("a")).otherwise(month_in("b"))
    day = pl.when(year_first).then(number("c")).when(month_first).then(number("b")).otherwise(number("a"))
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)

    hour, minute, second = (number(name).fill_null(0) for name in ("hour", "minute", "second"))
    hour = pl.when(pl.col("half").is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (pl.col("half") == "p"))
    fraction = pl.col("fraction").str.head(6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    in_day = pl.when(hour < 24, minute < 60, second <= 60).then(
        (hour * 3600 + minute * 60 + second) * SECOND + fraction
    )
    wall_clock = date.dt.epoch("us") + in_day

    shift = (number("zone_hours") * 60 + number("zone_minutes").fill_null(0)) * pl.when(pl.col("sign") == "-").then(
        -1
    ).otherwise(1)
    offset = pl.coalesce(shift, pl.col("zone").replace_strict(ZONES, default=None, return_dtype=pl.Int64) * 60)
    parts = parts.select("text", "zone", wall_clock=wall_clock, offset=offset * 60 * SECOND)
    zoneless = parts.filter(pl.col("wall_clock").is_not_null(), pl.col("offset").is_null())
    if timezone is None and len(unclear := zoneless.drop_nulls("zone")):
        raise UserError(
            f"The time zone of {unclear['text'][0]!r} is unclear. Name it with --timezone, such as Europe/London."
        )
    local = _localise(pl.col("wall_clock").cast(pl.Datetime("us")), timezone)
    return Dates(parts.select(pl.coalesce(pl.col("wall_clock") - pl.col("offset"), local)).to_series(), len(zoneless))


def _decide_order(dates: pl.DataFrame) -> str:
    """Whether dates such as 04/05/2024 put the day or the month first, from all of them."""
    a, b = pl.col("a"), pl.col("b")
    short = dates.filter(pl.col("mark") == "-", pl.col("c").str.len_chars() <= 2)
    if len(short):
        raise UserError(
            f"Can't tell which part of {short['text'][0]!r} is the year. "
            "Give --date-format day-first, month-first or a pattern such as '%y-%m-%d %H:%M'."
        )
    day_first = dates.filter(a.is_between(13, 31), b.is_between(1, 12))["text"]
    month_first = dates.filter(b.is_between(13, 31), a.is_between(1, 12))["text"]
    either = dates.filter(a != b, a.is_between(1, 12), b.is_between(1, 12))["text"]
    remedy = "Give --date-format day-first or --date-format month-first."
    if len(day_first) and len(month_first):
        raise UserError(f"{day_first[0]!r} has the day first, but {month_first[0]!r} has the month first. {remedy}")
    if len(either) and not len(day_first) and not len(month_first):
        raise UserError(f"Can't tell whether dates such as {either[0]!r} have the day or the month first. {remedy}")
    return "day-first" if len(day_first) else "month-first"


def _localise(wall_clock: pl.Expr, timezone: str | None) -> pl.Expr:
    """In the hour that the clocks repeat, the first; in the hour that they skip, null."""
    return wall_clock.dt.replace_time_zone(timezone or "UTC", ambiguous="earliest", non_existent="null").dt.epoch("us")
