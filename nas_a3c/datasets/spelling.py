"""How spreadsheets and programs respell ids and labels, and write that there is none."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d{1,3})?", re.IGNORECASE)
_DECIMAL = re.compile(r"-?\d+([.,]\d+)?")
_MISSING = re.compile(r"(?i)nan|<na>|#?n/a|#[a-z/0]+[!?]|\?|no[ _-]?label|(un|not[ _-]?)labell?ed")
_DOUBTFUL = {"na", "none", "null", "-"}
"""Among names, these may be names too."""


def are_numbers(labels: Collection[str]) -> bool:
    return bool(labels) and all(map(NUMBER.fullmatch, labels))


def as_float(number: str) -> float:
    return float(number.replace(",", ".").replace("\u2212", "-"))


def doubtful_comma(cells: Collection[str]) -> str | None:
    """Return a number whose comma may mark thousands, as that of 1,030 beside 992 or 2.5 does."""
    commas = [cell for cell in cells if "," in cell]
    others = [cell for cell in cells if "," not in cell and NUMBER.fullmatch(cell)]
    could_group = all(re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+", cell) for cell in commas)
    is_doubtful = any("." in cell for cell in cells) or (could_group and others)
    return commas[0] if commas and is_doubtful else None


def loose(name: str) -> str:
    """Return an id or a path without its case, its accents' encoding, leading zeros or a .0."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"(?<![^/])0*(\d+)(\.0+)?(?=$|/|\.[a-z])", r"\1", folded)


def in_one_spelling(labels: Iterable[str]) -> dict[str, str]:
    """Map 'Cat' and 'cat.' to whichever comes first. A and a, or CO and Co, stay two labels."""
    firsts, usual = dict[str, str](), {}
    for label in labels:
        folded = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
        first = firsts.setdefault(folded, label)
        usual[label] = first if re.search(r"[^\W\d_]{3}", label) else label
    return usual


def is_missing(cell: str) -> bool:
    return not cell or bool(_MISSING.fullmatch(cell)) or cell.casefold() in _DOUBTFUL


def missing_labels(labels: Collection[str]) -> set[str]:
    suspects = set(filter(is_missing, labels))
    others = [label for label in labels if label not in suspects]
    if len(others) > 1 and all(map(_DECIMAL.fullmatch, others)):
        return suspects
    return set(filter(_MISSING.fullmatch, suspects))


def whole_numbers(labels: Collection[str]) -> dict[str, str]:
    """Map each label to itself without .0, if all are numbers and some are written both ways."""
    whole = {label: re.sub(r"\.0+$", "", label) for label in labels}
    is_mixed = all(map(_DECIMAL.fullmatch, labels)) and len(set(whole.values())) < len(labels)
    return whole if is_mixed else {}


def encode_labels(labels: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the sorted classes, and each label's index among them."""
    counts = Counter(labels)
    tidy = {label: _tidy(label) for label in sorted(counts, key=lambda e: (-counts[e], e))}
    usual = in_one_spelling(tidy.values())
    spelling = {label: usual[name] for label, name in tidy.items()}
    classes = tuple(sorted(set(spelling.values()), key=_natural_order))
    index = {name: number for number, name in enumerate(classes)}
    return classes, np.fromiter((index[spelling[label]] for label in labels), np.int32, len(labels))


def _tidy(label: str) -> str:
    """Remove differences that nobody can see: kinds of space, and how an accent is encoded."""
    visible = re.sub("[\0\u200b\ufeff]", "", unicodedata.normalize("NFC", label))
    return " ".join(visible.split())


def _natural_order(name: str) -> tuple[list[str | int], str]:
    """Sort -1 before 2, and 2 before 10."""
    parts = re.split(r"(^-\d{1,30}|\d{1,30})", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name
