"""A log's time column: which it is, and the rate and the gaps that it shows."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nas_a3c.datasets.find.vocabulary import plain, words
from nas_a3c.datasets.signals.cells import Cells
from nas_a3c.datasets.signals.recording import Unreadable

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "\u03bcs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
}
_TIMES = {"time", "timestamp", "timestamps", "datetime", "date", "t", "ts", "elapsed", "epoch"}
_COUNTS = {"cycle", "cycles", "step", "timestep", "sample", "tick", "ticks", "index", "frame"}
_FILLER = {"stamp", "in", "unix", "utc", "local", "relative", "rel", "since", "start"}
_CLOCK = re.compile(r"\d:\d\d|\d[-/.]\d+[-/.]\d|\d{1,2}\W[^\W\d]{3,}\W+\d\d|[^\W\d]{3} \d+, \d{4}")


@dataclass(frozen=True, eq=False)
class Clock:
    places: np.ndarray
    """Each row's step. It skips the steps that have no row."""
    rate: float | None = None


def time_columns(cells: Cells) -> list[str]:
    """Those that tell the time or count the rows, the most telling first."""

    def rank(title: str) -> int | None:
        own = (words(title) | {plain(title)} & _TIMES) - _FILLER
        first = [each for each in cells.frame[title].dropna().head(5) if isinstance(each, str)]
        if first and all(map(_CLOCK.search, first)):
            return 0 if ":" in first[0] else 1
        if not (own and own <= {*_TIMES, *_UNITS, *_COUNTS} and cells.is_numeric(title)):
            return None
        steps = np.diff(cells.numbers(title))
        rises = np.mean(steps >= 0) > 0.9 and np.nansum(steps > 0) if len(steps) else True
        return (3 if own & _COUNTS else 2) if rises else None  # T may be a temperature.

    ranks = {title: found for title in cells.titles if (found := rank(title)) is not None}
    return sorted(ranks, key=ranks.__getitem__)


def clock_of(cells: Cells, title: str | None) -> Clock:
    """Rows are taken as evenly spaced. The times only give the rate, and show where some lack."""
    count = len(cells.frame)
    if title is None or count < 2:
        return Clock(np.arange(count))
    times, unit = _times(cells, title)
    if np.isnan(times).all():
        raise Unreadable(f"the column '{title}' holds no times. Name another with --time-column")
    steps = np.diff(pd.Series(times).interpolate(limit_direction="both").to_numpy())
    if not (steps > 0).any():
        if (steps < 0).any():
            raise Unreadable(f"its '{title}' runs backwards. Sort it with the earliest row first")
        return Clock(np.arange(count))
    tick = float(np.quantile(steps[steps > 0], 0.5, method="lower"))
    is_usual = (steps >= 0) & (steps < 1.5 * tick)
    period = float(steps[is_usual].mean())
    if np.mean(steps < 0) > 0.25:
        raise Unreadable(f"its '{title}' is out of order. Sort it with the earliest row first")
    jumps = np.where(is_usual, 1, np.rint(np.abs(steps) / period).clip(1, 1e9))
    jumps[steps < -tick] = count  # Another recording begins.
    rate = float(f"{1 / (period * unit):.4g}") if unit else None
    return Clock(np.r_[0, np.cumsum(jumps)].astype(np.int64), rate)


def _times(cells: Cells, title: str) -> tuple[np.ndarray, float | None]:
    """And the seconds in one of their units, where that is plain."""
    first = str(next(iter(cells.frame[title].dropna()), ""))
    if _CLOCK.search(first):
        return _dated(cells, title), 1.0
    times, own = cells.numbers(title), words(title)
    step, size = np.nanmedian(np.diff(times)), np.nanmedian(times)
    if unit := next((_UNITS[word] for word in own if word in _UNITS), None):
        return times, unit
    if "date" in plain(title) and 2e4 < size < 7e4:  # A spreadsheet's days since 1900.
        return times, 86_400.0
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        if 1e9 < size * unit < 4e9:  # Since 1970.
            return times, unit
    if 0 < step < 1 and not own & _COUNTS:
        return times, 1.0
    return times, 1e-3 if "timestamp" in plain(title) and step > 1 else None  # As Edge Impulse.


def _dated(cells: Cells, title: str) -> np.ndarray:
    """In seconds. Where day and month could be either, the reading that spans less is right."""
    text = pd.Series(cells.words(title)).str.replace(r"(?<=:\d\d),(?=\d)", ".", regex=True)
    dates = (each for each in time_columns(cells) if ":" not in "".join(cells.words(each)[:1]))
    if re.match(r"\d+:", text[0]) and (date := next(dates, None)) and not cells.is_numeric(date):
        text = pd.Series(cells.words(date)) + " " + text

    def read(**options: object) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            found = pd.to_datetime(text, errors="coerce", utc=True, **options)
        return (found - found.min()).dt.total_seconds().to_numpy(float)

    readings = [read(format="ISO8601")]
    if np.isnan(readings[0]).any():
        readings += [read(dayfirst=False), read(dayfirst=True)]
    return min(readings, key=lambda each: (np.isnan(each).sum(), np.nan_to_num(each).max()))
