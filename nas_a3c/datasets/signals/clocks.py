"""A log's time column: which it is, and the rate and the gaps that it shows."""

import re
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from nas_a3c.datasets.find.vocabulary import TIME_WORDS, plain, words
from nas_a3c.datasets.signals.cells import DATE, Cells
from nas_a3c.datasets.signals.recording import Unreadable

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "\u03bcs", "\u00b5s", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86_400.0),
}
_COUNTS = {"cycle", "cycles", "step", "timestep", "sample", "tick", "ticks", "index", "frame"}
_CLOCK_WORDS = {*TIME_WORDS, *_COUNTS, *(word for word, unit in _UNITS.items() if unit <= 1)}
_FILLER = {"stamp", "in", "unix", "utc", "local", "relative", "rel", "since", "start"}
_ROUND_SECONDS = (0.01, 0.02, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 300, 600, 900, 1800, 3600)
_ZONE = r"(?<=[\dM]) (?![AP]M\b)([A-Z]{2,5}\b(?![-+])|[A-Z]\w+/[\w/]+)| ?[(\[][A-Za-z].*[)\]]$"
"""A time zone's name. It shifts all rows alike, and pandas knows few."""


class Clock(NamedTuple):
    places: np.ndarray
    """Each row's step. Steps that have no row are skipped."""
    rate: float | None = None


def time_columns(cells: Cells) -> list[str]:
    """Return the columns whose dates or title show them to be clocks, the most telling first."""

    def rank(title: str) -> int | None:
        column = cells.frame[title]
        first = [] if column.dtype.kind in "fiub" else list(map(str, column.dropna().head(5)))
        if first and all(map(DATE.fullmatch, first)):
            return 0 if ":" in first[0] else 1
        own = (words(title) | {plain(title)} & TIME_WORDS) - _FILLER
        is_plain = bool(own) and own <= _CLOCK_WORDS
        if not ((is_plain or own & TIME_WORDS) and cells.is_numeric(title)):
            return None
        if not is_plain:
            return 4 if is_ramp(cells, title) else None
        steps = np.diff(cells.numbers(title))
        rises = np.mean(steps >= 0) > 0.9 and np.nansum(steps > 0) if len(steps) else True
        return (3 if own & _COUNTS else 2) if rises else None  # T may be a temperature.

    ranks = {title: found for title in cells.titles if (found := rank(title)) is not None}
    return sorted(ranks, key=ranks.__getitem__)


def is_ramp(cells: Cells, title: str) -> bool:
    """Tell whether a column rises by about the same in nearly every row, as no sensor does."""
    with suppress(Unreadable):
        if len(cells.frame) > 8 and cells.is_numeric(title):
            steps = np.nan_to_num(np.diff(cells.numbers(title)))
            usual = np.median(steps)
            return bool(usual > 0 and np.mean(np.abs(steps - usual) <= 0.35 * usual) > 0.9)
    return False


def clock_of(cells: Cells, title: str | None) -> Clock:
    """Rows are taken as evenly spaced. The times only give the rate, and show where some lack."""
    count = len(cells.frame)
    if title is None or count < 2:
        return Clock(np.arange(count))
    times, unit = _times(cells, title)
    if np.isnan(times).all():
        raise Unreadable(f"the column '{title}' holds no times. Name another with --time-column")
    steps = np.diff(pd.Series(times).interpolate(limit_direction="both").to_numpy())
    if np.mean(steps < 0) > 0.25:
        raise Unreadable(f"its '{title}' is out of order. Sort it with the earliest row first")
    if not (steps > 0).any():
        return Clock(np.arange(count))
    tick = float(np.quantile(steps[steps > 0], 0.5, method="lower"))
    is_usual = (steps >= 0) & (steps < 1.5 * tick)
    period = float(steps[is_usual].mean())
    jumps = np.where(is_usual, 1, np.rint(np.abs(steps) / period).clip(1, 1e9))
    jumps[steps < -tick] = count  # Another recording begins.
    rate = float(f"{1 / (period * unit):.4g}") if unit else None
    return Clock(np.r_[0, np.cumsum(jumps)].astype(np.int64), rate)


def _times(cells: Cells, title: str) -> tuple[np.ndarray, float | None]:
    """Return a clock's values, and the seconds in one of their units where that is plain."""
    column = cells.frame[title]
    if column.dtype.kind not in "fiu" and DATE.fullmatch(str(next(iter(column.dropna()), ""))):
        return _written_times(cells, title)
    times, own = cells.numbers(title), words(title)
    if np.isnan(np.diff(times)).all():
        return times, None
    step, (early, late) = np.nanmedian(np.diff(times)), np.nanquantile(times, [0.1, 0.9])
    if unit := next((_UNITS[word] for word in sorted(own) if word in _UNITS), None):
        return times, unit
    # A spreadsheet counts days since 1900, and a step is then a round number of seconds.
    is_round = np.isclose(step * 86_400, _ROUND_SECONDS, rtol=0.01).any()
    if ("date" in plain(title) or is_round) and 2e4 < early <= late < 7e4:
        return times, 86_400.0
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        if 1e9 < early * unit <= late * unit < 4e9:  # The clock began in 1970.
            return times, unit
    if 0 < step < 1 and (own & TIME_WORDS or not cells.has_titles):
        return times, 1.0
    # Edge Impulse's are milliseconds. Longer steps may as well be microseconds or nanoseconds.
    if "timestamp" in plain(title) and (1 < step <= 1000 or step >= 1e6):
        return times, 1e-3 if step <= 1000 else 1e-9
    return times, None


def _written_times(cells: Cells, title: str) -> tuple[np.ndarray, float | None]:
    """Read dates, times of day or durations, in seconds."""
    text = cells.frame[title].fillna("").astype(str).str.strip()
    first = next(filter(None, text))
    if re.search(r":\d\d,\d|:\d\d:\d\d:\d", first):
        text = text.str.replace(r"(?<=:\d\d)[,:](?=\d+$)(?<!^\d\d:\d\d:)", ".", regex=True)
    if re.search(_ZONE, first):
        text = text.str.replace(_ZONE, "", regex=True)
    days = (e for e in time_columns(cells) if ":" not in str(cells.frame[e].iloc[0]))
    if re.match(r"\d+:", first) and (day := next(days, None)) and not cells.is_numeric(day):
        text = pd.Series(cells.words(day)) + " " + text
    elif re.fullmatch(r"[\d:.,]+", first) and ":" in first:
        is_short = first.count(":") == 1
        spans = pd.to_timedelta("0:" + text if is_short else text, errors="coerce")
        times = spans.dt.total_seconds().to_numpy(float, copy=True)
        if not is_short:
            return times, 1.0
        known = ~np.isnan(times)
        if np.nanmax(times, initial=0) < 24 * 60 and first[-3] == ":":
            return times, None  # 12:30 may be hours and minutes, or minutes and seconds.
        times[known] = np.unwrap(times[known], period=3600)
        return times, 1.0
    return _dates(text, title), 1.0


def _dates(text: pd.Series, title: str) -> np.ndarray:
    """Where day and month could be either, the reading that spans less is taken."""

    def read(cells: pd.Series, **options: object) -> pd.Series:
        with warnings.catch_warnings(action="ignore"):
            found = pd.to_datetime(cells, errors="coerce", utc=True, **options)
        return (found - pd.Timestamp(0, tz="UTC")).dt.total_seconds()

    times = read(text := text.where(text != ""), format="ISO8601")
    if (times.isna() & text.notna()).any():
        readings = [(times, False), *((read(text, dayfirst=e), e) for e in (False, True))]
        times, dayfirst = min(readings, key=lambda e: (e[0].isna().sum(), e[0].max() - e[0].min()))
        # The first row's format need not fit the others: May is also a month's whole name.
        times = times.fillna(read(text[times.isna()], format="mixed", dayfirst=dayfirst))
    if len(wrong := text[times.isna()].dropna()) > 0.05 * len(text):
        raise Unreadable(
            f"its '{title}' holds '{wrong.iloc[0]}', which is no time that can be read. Write it "
            "as 2024-05-25 14:30:00, or give --time-column none and --rate"
        )
    return (times - times.min()).to_numpy(float)
