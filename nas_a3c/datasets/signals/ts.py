"""The `.ts` format of aeon and sktime: tags, then a line for each series and its label."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest

import numpy as np

from nas_a3c.errors import InputError

_STAMPED = re.compile(r"\([^()]*,([^(),]*)\)")
"""This is a time and its value. The time may hold colons, which otherwise part the channels."""


def tags_of(lines: Iterator[str], name: str) -> dict[str, list[str]]:
    """Read the lines up to `@data`, and return their tags in lower case."""
    tags: dict[str, list[str]] = {}
    for words in (line.lower().split() for line in lines):
        if words == ["@data"]:
            return tags
        if words and words[0].startswith("@"):
            tags[words[0][1:]] = words[1:]
    raise InputError(f"{name} has no line '@data', which every .ts file has above its series.")


def series_in(text: Iterable[str], name: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each series' label, which may be empty, and its steps by channels. A gap is NaN."""
    tags = tags_of(lines := iter(text), name)
    has_labels = ["true"] in (tags.get(tag, [])[:1] for tag in ("classlabel", "targetlabel"))
    series = (line.strip() for line in lines if line.strip() and line[0] not in "#%")
    for number, line in enumerate(series, start=1):
        parts = _STAMPED.sub(r"\1", line).split(":")
        label = parts.pop().strip() if has_labels else ""
        channels = [part.replace("?", "nan").split(",") for part in parts]
        try:
            values = np.array(list(zip_longest(*channels, fillvalue="nan")), float, ndmin=2)
        except ValueError as error:
            raise InputError(f"In {name}, series {number} is not numbers ({error}).") from error
        yield label, values
