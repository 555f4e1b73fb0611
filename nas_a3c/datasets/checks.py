"""What makes data unfit for a search, and what the user should know about data that is fit."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from nas_a3c.datasets.dataset import SPLITS, Skipped
from nas_a3c.datasets.listing import NO_GROUP, TEST, TRAIN, VALIDATION, Listing, some
from nas_a3c.datasets.settings import MAX_VALUES
from nas_a3c.errors import InputError
from nas_a3c.text import plural

MAX_SKIPPED = 0.05

LEFT_OUT = -1
"""The split of an image that could not be read, or must not be used."""

_WHERE = " A path in a table is relative to the table's folder."


def require_few_skipped(skipped: Sequence[Skipped], total: int, noun: str) -> None:
    if len(skipped) > MAX_SKIPPED * total:
        examples = some([f"{image.name}: {image.reason}" for image in skipped], 3, "; ")
        raise InputError(
            f"At least {len(skipped):,} of {plural(total, noun)} cannot be used, which is more "
            f"than {MAX_SKIPPED:.0%} ({examples}). "
            "Repair or remove them." + (_WHERE if skipped[0].reason == "no such file" else "")
        )


def require_bearable(shape: tuple[int, ...], is_picture: bool, force: bool) -> None:
    if math.prod(shape) > MAX_VALUES and not force:
        fix = "Lower --image-size" if is_picture else "Cut them into smaller pieces, or downsample"
        raise InputError(
            f"One input of {' x '.join(map(str, shape))} has {math.prod(shape):,} values, and the "
            f"limit is {MAX_VALUES:,}. {fix}. --force goes on, but may overrun --time."
        )


def require_classes(listing: Listing, splits: np.ndarray) -> None:
    """There are two classes or more, and all of them can be learned."""
    present = np.unique(listing.labels[splits != LEFT_OUT])
    if len(present) < 2 and listing.targets:
        raise InputError(f"All training inputs of {listing.name} have the same label.")
    if len(present) < 2:
        found = (
            f"only one class, {_quoted(listing, present)}"
            if len(present)
            else f"no {listing.noun}s"
        )
        raise InputError(f"{listing.name} has {found}. A classifier needs at least two classes.")
    untrained = np.setdiff1d(present, listing.labels[splits == TRAIN])
    if len(untrained):
        raise InputError(
            f"The training split has no {listing.noun}s of {_quoted(listing, untrained)}. "
            "Add some, correct the spelling, or remove the class from the other splits."
        )


def require_training_left(listing: Listing, before: np.ndarray, after: np.ndarray) -> None:
    lost = np.setdiff1d(listing.labels[before == TRAIN], listing.labels[after == TRAIN])
    if len(lost):
        raise InputError(
            f"Every training input of {_quoted(listing, lost)} is a copy of a validation or test "
            "input, or overlaps one. Give splits that share nothing, or more data."
        )


def crossing_groups(listing: Listing, splits: np.ndarray) -> str | None:
    """The start of a sentence, if any group is in two splits."""
    if listing.groups is None:
        return None
    grouped = np.flatnonzero((splits != LEFT_OUT) & (listing.groups != NO_GROUP))
    if not (pairs := _disagreements(listing.groups, splits, grouped)):
        return None
    count = len({listing.groups[first] for first, _ in pairs})
    *others, last = (SPLITS[split] for split in np.unique(splits[pairs]))
    return f"The {', '.join(others)} and {last} splits share {plural(count, 'group')}"


def require_scorable(listing: Listing, splits: np.ndarray) -> None:
    """The splits that were cut here can tell a classifier from a constant answer."""
    for split in (VALIDATION, TEST):
        made = not np.any(listing.splits[splits == split] == split)
        if made and len(np.unique(listing.labels[splits == split])) < 2:
            raise InputError(
                f"Too few {listing.noun}s of {_quoted(listing, _absent(listing, splits, split))} "
                f"to make a {SPLITS[split]} split. A class needs at least 3 different ones, "
                "because copies, overlapping windows and groups stay together. Add more, or let "
                "groups be split with --group none."
            )


def warnings(listing: Listing, splits: np.ndarray, identities: np.ndarray) -> Iterator[str]:
    """`identities` is equal for images with the same pixels."""
    for split in (VALIDATION, TEST):
        absent = _absent(listing, splits, split)
        if len(absent):
            cause = "" if split in listing.splits else " (too few to split)"
            yield (
                f"The {SPLITS[split]} split has no {listing.noun}s of {_quoted(listing, absent)}"
                f"{cause}, so its score says nothing about them."
            )

    spellings = Counter(name.casefold() for name in listing.classes)
    if alike := [f"'{name}'" for name in listing.classes if spellings[name.casefold()] > 1]:
        yield f"These classes differ only in letter case, and are kept apart: {some(alike, 6)}."

    kept = np.flatnonzero(splits != LEFT_OUT)
    if pairs := _disagreements(identities, listing.labels, kept):
        names = _pairs(listing, pairs, listing.classes, listing.labels)
        yield f"Identical {listing.noun}s have different labels: {names}."
    if pairs := _repeats(identities, listing.labels * len(SPLITS) + splits, kept):
        names = _pairs(listing, pairs, SPLITS, splits)
        yield f"Some {listing.noun}s are there twice, in one split and with one label: {names}."


def _absent(listing: Listing, splits: np.ndarray, split: int) -> np.ndarray:
    return np.setdiff1d(listing.labels[splits == TRAIN], listing.labels[splits == split])


def _disagreements(keys: np.ndarray, values: np.ndarray, among: np.ndarray) -> list[list[int]]:
    """Pairs of images that have the same key and different values."""
    pairs = _neighbours(keys, values, among)
    return sorted(pairs[values[pairs[:, 0]] != values[pairs[:, 1]]].tolist())


def _repeats(keys: np.ndarray, values: np.ndarray, among: np.ndarray) -> list[list[int]]:
    """Pairs of images that have the same key and the same value."""
    pairs = _neighbours(keys, values, among)
    return sorted(pairs[values[pairs[:, 0]] == values[pairs[:, 1]]].tolist())


def _neighbours(keys: np.ndarray, values: np.ndarray, among: np.ndarray) -> np.ndarray:
    order = among[np.lexsort((values[among], keys[among]))]
    same = np.flatnonzero(keys[order[:-1]] == keys[order[1:]])
    return np.column_stack([order[same], order[same + 1]])


def _pairs(
    listing: Listing, pairs: list[list[int]], words: Sequence[str], values: np.ndarray
) -> str:
    described = [
        " = ".join(f"{listing.names[image]} ({words[values[image]]})" for image in pair)
        for pair in pairs
    ]
    return some(described, 3, "; ")


def _quoted(listing: Listing, labels: np.ndarray) -> str:
    return some([f"'{listing.classes[label]}'" for label in labels], 10)
