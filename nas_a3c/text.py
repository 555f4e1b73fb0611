"""Numbers, durations and names: as people write them, and as the terminal and the page do."""

import os
import re
import shlex
import subprocess
from collections.abc import Sequence

MISSING = "\N{EN DASH}"

# Control characters, which a terminal obeys and XML forbids, line breaks, and bytes not in UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def spreadsheet_cell(text: str) -> str:
    """Put a quote before text that a spreadsheet would run as a formula."""
    text = printable(text)
    is_number = re.fullmatch(r"[-+][\d.]+(e[-+]\d+)?", text)  # -1 is what it is, to a script too.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number else text


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def percent(fraction: float | None) -> str:
    return MISSING if fraction is None else f"{fraction:.1%}"


def span(interval: Sequence[float] | None) -> str:
    return MISSING if interval is None else " to ".join(map(percent, interval))


def figure(number: float | None, digits: int = 4) -> str:
    """Format an amount in the user's units to so many significant digits."""
    if number is None:
        return MISSING
    return f"{number:.0f}" if 10**digits <= abs(number) < 1e15 else f"{number:z.{digits}g}"


def metric_name(metric: str) -> str:
    return "explained variance" if metric == "r2" else metric.replace("_", " ")


def points(difference: float | None) -> str:
    """Format a difference between two fractions in percentage points."""
    return MISSING if difference is None else f"{100 * difference:+z.1f}"


def grouped(number: int | None) -> str:
    return MISSING if number is None else f"{number:,}"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def compact(number: float | None, unit: str = "") -> str:
    """Format with three significant digits: 950, 12.3k, 4.56M, or with a unit 12.3 kB."""
    if number is None:
        return MISSING
    number = float(f"{number:.3g}")
    power = sum(number >= 1000**power for power in (1, 2, 3, 4))
    digits, prefix = f"{number / 1000**power:g}", ("", "k", "M", "G", "T")[power]
    return f"{digits} {prefix}{unit}" if unit else digits + prefix


def duration(seconds: float | None) -> str:
    if seconds is None:
        return MISSING
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def shape(sizes: Sequence[int]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(map(str, sizes))


def brief(layers: str) -> str:
    """Drop the options' names, so that a network fits a row: `conv(3,pool,64) > pool`."""
    layers = re.sub(r"\w+=false(, )?", "", layers).replace(", )", ")").replace("()", "")
    return re.sub(r"=true\b|\w+=(?!true\b)", "", layers).replace(", ", ",")


def command(*words: object) -> str:
    """Write a `nas-a3c` command that can be pasted into this system's shell."""
    parts = ["nas-a3c", *map(str, words)]
    return subprocess.list2cmdline(parts) if os.name == "nt" else shlex.join(parts)


_SECONDS = {"h": 3600, "m": 60, "min": 60, "s": 1}
_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9}
_BYTES |= {"kib": 2**10, "mib": 2**20, "gib": 2**30}
_COUNTS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_NUMBER = r"(\d{1,15}(?:\.\d+)?|\.\d+)"


def parse_seconds(text: str) -> float:
    """Read "90s", "10m" or "1h30m". A bare number is refused, as it could mean any of them."""
    part = rf"\s*{_NUMBER}\s*(h|min|m|s)\s*"
    if not re.fullmatch(f"(?:{part})+", text.lower()):
        raise ValueError(f"{text!r} is not a duration; write it as 90s, 10m or 2h")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text.lower()))


def parse_bytes(text: str) -> int:
    return _scaled(text, _BYTES, "a size; write it as 250KB, 2MB or 1GiB")


def parse_count(text: str) -> int:
    return _scaled(text.replace("_", ""), _COUNTS, "a count; write it as 50000, 50k or 1.5M")


def format_seconds(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours, "h"), (minutes, "m"), (seconds, "s")]
    return "".join(f"{number}{unit}" for number, unit in parts if number) or "0s"


def _scaled(text: str, units: dict[str, int], expected: str) -> int:
    found = re.fullmatch(rf"\s*{_NUMBER}\s*([a-z]*)\s*", text.lower())
    if not found or found[2] not in units:
        raise ValueError(f"{text!r} is not {expected}")
    return round(float(found[1]) * units[found[2]])
