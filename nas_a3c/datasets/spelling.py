"""How spreadsheets and programs respell ids and labels, and write that there is none."""

import re
import unicodedata
from collections.abc import Collection

_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_MISSING = re.compile(r"(?i)nan|<na>|#?n/a|#[a-z/0]+[!?]|\?|no[ _-]?label|(un|not[ _-]?)labell?ed")
_DOUBTFUL = {"na", "none", "null", "-"}
"""Among names, these may be names too."""


def loose(name: str) -> str:
    """An id or a path without its case, its accents' encoding, leading zeros or a .0."""
    folded = unicodedata.normalize("NFC", name).casefold()
    return re.sub(r"(?<![^/])0*(\d+)(\.0+)?(?=$|/|\.[a-z])", r"\1", folded)


def is_missing(cell: str) -> bool:
    """Whether an id says that there is none."""
    return not cell or bool(_MISSING.fullmatch(cell)) or cell.casefold() in _DOUBTFUL


def missing_labels(labels: Collection[str]) -> set[str]:
    """Those that are no class."""
    suspects = set(filter(is_missing, labels))
    others = [label for label in labels if label not in suspects]
    if len(others) > 1 and all(map(_NUMBER.fullmatch, others)):
        return suspects
    return set(filter(_MISSING.fullmatch, suspects))


def whole_numbers(labels: Collection[str]) -> dict[str, str]:
    """Each without its .0, if all are numbers and some are written both ways. Otherwise empty."""
    whole = {label: re.sub(r"\.0+$", "", label) for label in labels}
    is_mixed = all(map(_NUMBER.fullmatch, labels)) and len(set(whole.values())) < len(labels)
    return whole if is_mixed else {}
