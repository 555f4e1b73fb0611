"""Durations and sizes as people write them."""

import re

_SECONDS = {"h": 3600, "m": 60, "min": 60, "s": 1}
_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9}
_BYTES |= {"kib": 2**10, "mib": 2**20, "gib": 2**30}
_COUNTS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_NUMBER = r"(\d{1,15}(?:\.\d+)?|\.\d+)"


def parse_seconds(text: str) -> float:
    """ "90s", "10m", "1h30m". A bare number is refused, as it could mean any of them."""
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
