"""What makes data unfit for a search, and what the user should know about data that is fit."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nas_a3c.datasets.dataset import SPLITS, Skipped
from nas_a3c.datasets.listing import NO_GROUP, TEST, TRAIN, VALIDATION, Listing, some
from nas_a3c.datasets.settings import MAX_VALUES
from nas_a3c.errors import InputError
from nas_a3c.text import plural

MAX_SKIPPED = 0.05
LEFT_OUT = -1
"""An input that could not be read, or must not be used, has this in place of a split."""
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
    present = np.unique(listing.labels[splits != LEFT_OUT])
    if len(present) < 2 and listing.targets:
        raise InputError(f"All training inputs of {listing.name} have the same label.")
    if len(present) < 2:
        found = f"only one class, {_quoted(listing, present)}"
        found = found if len(present) else f"no {listing.noun}s"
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
    """Say which splits share groups, if any do, in a sentence without its full stop."""
    if listing.groups is None:
        return None
    grouped = np.flatnonzero((splits != LEFT_OUT) & (listing.groups != NO_GROUP))
    if not (pairs := _twins(listing.groups, splits, grouped, agree=False)):
        return None
    count = len({listing.groups[first] for first, _ in pairs})
    *others, last = (SPLITS[split] for split in np.unique(splits[pairs]))
    return f"The {', '.join(others)} and {last} splits share {plural(count, 'group')}"


def require_scorable(listing: Listing, splits: np.ndarray) -> None:
    """Refuse a split that was cut here and has fewer than two classes."""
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
    """Yield what the user should know. `identities` is equal for inputs with equal values."""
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
    if pairs := _twins(identities, listing.labels, kept, agree=False):
        names = _pairs(listing, pairs, lambda n: listing.classes[listing.labels[n]])
        yield f"Identical {listing.noun}s have different labels: {names}."
    if pairs := _twins(identities, listing.labels * len(SPLITS) + splits, kept, agree=True):
        names = _pairs(listing, pairs, lambda n: SPLITS[splits[n]])
        yield f"Some {listing.noun}s are there twice, in one split and with one label: {names}."


def _absent(listing: Listing, splits: np.ndarray, split: int) -> np.ndarray:
    return np.setdiff1d(listing.labels[splits == TRAIN], listing.labels[splits == split])


def _twins(keys: np.ndarray, values: np.ndarray, among: np.ndarray, agree: bool) -> list[list[int]]:
    """Return pairs of inputs with the same key, whose values agree or differ as asked."""
    order = among[np.lexsort((values[among], keys[among]))]
    first, second = order[:-1], order[1:]
    is_pair = (keys[first] == keys[second]) & ((values[first] == values[second]) == agree)
    return sorted(np.column_stack([first, second])[is_pair].tolist())


def _pairs(listing: Listing, pairs: list[list[int]], about: Callable[[int], str]) -> str:
    described = [" = ".join(f"{listing.names[n]} ({about(n)})" for n in pair) for pair in pairs]
    return some(described, 3, "; ")


def _quoted(listing: Listing, labels: np.ndarray) -> str:
    return some([f"'{listing.classes[label]}'" for label in labels], 10)
