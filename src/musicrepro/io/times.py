"""Parse a column of timestamps: Unix time, ISO 8601, or dates such as ``6/21/19 1:04``."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from musicrepro.io.table import Table

Times = NDArray[np.datetime64]
Texts = NDArray[np.object_]

_DTYPE = "datetime64[us]"
_UNSIGNED_NUMBER = re.compile(r"\d+(\.\d*)?")
#: The formats of dates that are written as digits only, by length.
_COMPACT_FORMATS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
#: The smallest Unix time in milli-, micro- and nanoseconds: 1973, or after the year 5000 in the larger unit.
_UNIT_THRESHOLDS = (1e11, 1e14, 1e17)
_MAX_UNIX_SECONDS = 9 * 10**9  # in the year 2255
_SPREADSHEET_DAYS_1970 = 25_569
_SPREADSHEET_DAYS_2100 = 73_051
_SECONDS_PER_DAY = 86_400
_CLOCK = re.compile(r" (?=\d\d?:\d\d)")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", re.IGNORECASE)
_CLOCK_FORMATS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
_NAMED_MONTH_FORMATS = ("%d/%b", "%d/%B", "%b/%d", "%B/%d")
_EXPECTED = "but a time is needed, such as 2019-06-21 01:04:23 or Unix time"


def read_times(table: Table, column: str) -> Times:
    """Return a column as naive times. Unix times and those with a time zone are converted to UTC.

    Raises:
        InputError: If a cell is not a time, or the column is ambiguous.
    """
    texts = np.array(table.get_texts(column), dtype=object)
    table.raise_on_invalid_cells([column], texts == "", _EXPECTED)
    if all(map(_UNSIGNED_NUMBER.fullmatch, texts)):
        return _parse_numeric_times(table, column, texts)

    is_iso = np.array([text[:4].isdecimal() for text in texts])
    iso_texts = [text.replace(" UTC", "Z") for text in texts[is_iso]]
    month_first = np.empty(len(texts), _DTYPE)
    month_first[is_iso] = _parse_with_formats(iso_texts, ["ISO8601"])
    day_first = month_first.copy()
    month_first[~is_iso], day_first[~is_iso] = _parse_in_both_orders(texts[~is_iso])
    table.raise_on_invalid_cells([column], np.isnat(month_first) & np.isnat(day_first), _EXPECTED)

    has_zone = np.zeros(len(texts), bool)
    has_zone[is_iso] = [text.endswith("Z") or "+" in text or "-" in text[10:] for text in iso_texts]
    if has_zone.any():
        table.raise_on_invalid_cells([column], ~has_zone, "with no time zone, while other rows have one")

    times, alternative = sorted((month_first, day_first), key=lambda parsed: np.isnat(parsed).sum())
    cause = "but other rows have the day and the month the other way round"
    table.raise_on_invalid_cells([column], np.isnat(times), cause)
    if not np.isnat(alternative).any():
        cause = "and no row shows whether the day or the month comes first; write dates as 2019-06-21"
        table.raise_on_invalid_cells([column], times != alternative, cause)
    return times


def _parse_numeric_times(table: Table, column: str, texts: Texts) -> Times:
    """Parse compact dates such as ``201906210104``, a spreadsheet's serial days, or Unix time."""
    compact_texts = [text.removesuffix(".0") for text in texts]
    lengths = np.array([len(text) for text in compact_texts])
    has_century = np.array([text.startswith(("19", "20")) for text in compact_texts])
    dates = np.full(len(texts), "NaT", _DTYPE)
    for length, date_format in _COMPACT_FORMATS.items():
        indices = np.flatnonzero(has_century & (lengths == length))
        dates[indices] = _parse_with_formats([compact_texts[index] for index in indices], [date_format])
    # About 1% of the Unix times that start with 19 or 20 are valid dates by chance.
    if np.isnat(dates).mean() <= 0.5 or (lengths == 8).all():
        table.raise_on_invalid_cells([column], np.isnat(dates), _EXPECTED)
        return dates

    numbers = texts.astype(float)
    if numbers.min() > _SPREADSHEET_DAYS_1970 and numbers.max() < _SPREADSHEET_DAYS_2100:
        numbers = np.rint((numbers - _SPREADSHEET_DAYS_1970) * _SECONDS_PER_DAY)
    units_per_second = 1000.0 ** np.searchsorted(_UNIT_THRESHOLDS, numbers, side="right")
    cause = "which is not Unix time in seconds, milliseconds, microseconds or nanoseconds"
    table.raise_on_invalid_cells([column], numbers / units_per_second > _MAX_UNIX_SECONDS, cause)
    return np.rint(numbers * (1e6 / units_per_second)).astype(np.int64).astype(_DTYPE)


def _parse_in_both_orders(texts: Texts) -> list[Times]:
    """Parse with the month first, and with the day first. Each distinct date and clock is parsed once."""
    parts = [_CLOCK.split(text, maxsplit=1) for text in texts]
    date_codes, dates = pd.factorize(np.array([date for date, *_ in parts], dtype=object))
    clock_codes, clocks = pd.factorize(
        np.array([clock[0] if clock else "0:00" for _, *clock in parts], object)
    )
    dates = [re.sub("[ ,./-]+", "/", _WEEKDAY.sub("", date).rstrip(", ")) for date in dates]
    since_midnight = _parse_with_formats(clocks, _CLOCK_FORMATS) - np.datetime64("1900")
    parsed = []
    for order in ("%m/%d", "%d/%m"):
        formats = [f"{prefix}/{year}" for prefix in (order, *_NAMED_MONTH_FORMATS) for year in ("%y", "%Y")]
        parsed.append(_parse_with_formats(dates, formats)[date_codes] + since_midnight[clock_codes])
    return parsed


def _parse_with_formats(texts: Sequence[str], formats: Sequence[str]) -> Times:
    """Parse each text with the first format that fits it, or as NaT."""
    times = np.full(len(texts), "NaT", _DTYPE)
    unparsed = pd.Series(texts, dtype=object)
    unparsed = unparsed[~unparsed.isin(["now", "today"])]  # pandas would return the current time
    for time_format in formats:
        if unparsed.empty:
            break
        parsed = pd.to_datetime(unparsed, format=time_format, errors="coerce", utc=True, cache=False)
        times[unparsed.index] = parsed.dt.tz_localize(None)
        unparsed = unparsed[parsed.isna()]
    return times
