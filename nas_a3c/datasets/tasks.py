"""Whether a listing's labels are classes, amounts or lists, and those as a model learns them."""

from dataclasses import replace

import numpy as np

from nas_a3c.datasets import checks
from nas_a3c.datasets.dataset import Skipped
from nas_a3c.datasets.decode.values import MARKER
from nas_a3c.datasets.find.vocabulary import words
from nas_a3c.datasets.listing import BETWEEN_LABELS, TRAIN, Listing, Targets
from nas_a3c.datasets.settings import CLASSIFICATION, MULTILABEL, REGRESSION, Task
from nas_a3c.datasets.spelling import NUMBER, are_numbers, as_float, doubtful_comma
from nas_a3c.errors import InputError
from nas_a3c.text import figure, plural

MAX_CLASSES, MAX_LABELS = 5_000, 1_000

_IDS = {"class", "category", "id", "species", "type", "digit", "code", "activity"}
_AMOUNTS = {"count", "number", "num", "age", "rul", "life", "remaining", "amount", "price", "level"}
_WELL_FILLED = 5
_STRATA = 5


def interpreted(listing: Listing, asked: Task | None) -> Listing:
    """Settle the task. For amounts and lists, `labels` become strata for the splits."""
    task = asked or listing.task or _inferred(listing)
    if listing.task == MULTILABEL and task == REGRESSION:
        raise InputError(f"{listing.name} gives an input several labels. Leave out --task.")
    if task == REGRESSION:
        listing = _as_amounts(listing)
    elif task == MULTILABEL:
        listing = _as_lists(listing)
    elif len(listing.classes) > MAX_CLASSES:
        raise InputError(
            f"There are {len(listing.classes):,} different labels, and the limit is "
            f"{MAX_CLASSES:,} classes. Check that the labels are classes, not identifiers."
        )
    return _counting_the_missing(replace(listing, task=task))


def _numbers(listing: Listing) -> np.ndarray:
    if odd := [each for each in listing.classes if not NUMBER.fullmatch(each)]:
        raise InputError(f"The label '{odd[0]}' is no plain number. Write one such as 1234.5.")
    if comma := doubtful_comma(listing.classes):
        raise InputError(
            f"The comma in the label '{comma}' could mark decimals or thousands. "
            "Write the numbers without commas, as 1234.5."
        )
    return np.array(list(map(as_float, listing.classes)))


def _inferred(listing: Listing) -> Task:
    if len(listing.classes) <= 2 or not are_numbers(listing.classes):
        if len(listing.classes) > 20 and np.mean([are_numbers([e]) for e in listing.classes]) > 0.9:
            _numbers(listing)  # A slip among amounts would make each of them a class.
        return CLASSIFICATION
    values, title = _numbers(listing), words(listing.label_name or "")
    labels = listing.labels[listing.splits != checks.LEFT_OUT]
    counts = np.bincount(labels, minlength=len(values))
    is_filled = np.quantile(counts, 0.1) >= _WELL_FILLED
    if (values % 1).any():
        if len(values) > 10 or not is_filled:
            return REGRESSION
    elif title & _IDS or (not title & _AMOUNTS and _are_ids(values, counts, values[labels])):
        return CLASSIFICATION
    raise InputError(
        f"The labels are {len(values):,} numbers from {figure(values.min())} to "
        f"{figure(values.max())}, which could be classes or amounts. "
        "Say which, with --task classification or --task regression."
    )


def _are_ids(values: np.ndarray, counts: np.ndarray, in_order: np.ndarray) -> bool:
    """Tell whether numbers are digits, a few codes, or well-filled classes numbered in turn."""
    if values.min() >= -1 and values.max() <= 10:
        return True
    # Remaining life counts down, is capped, or else grows rarer the longer it is.
    if np.quantile(counts, 0.1) < _WELL_FILLED - 1 or np.mean(np.diff(in_order) < 0) > 0.7:
        return False
    if len(values) <= 10:
        return values.max() - values.min() >= 2 * len(values) or counts.max() <= 2 * counts.min()
    is_numbered = values.min() in (0, 1) and len(values) >= 0.8 * values.max()
    if len(values) <= 20:
        return is_numbered
    ordered = counts[np.argsort(values)]
    is_capped = ordered[-1] > 3 * np.median(counts)
    is_smooth = np.abs(np.diff(ordered)).mean() < ordered.std() / 3
    return is_numbered and not (is_capped or is_smooth)


def _as_amounts(listing: Listing) -> Listing:
    values = _numbers(listing)[listing.labels]
    for end in np.unique(values)[[0, -1]]:
        rest = values[values != end]
        is_far = rest.size and np.abs(rest - end).min() > 2 * np.ptp(rest) > 0
        if MARKER.fullmatch(f"{end:.7g}") and (is_far or (rest.size and end < 0 <= rest.min())):
            warning = f"The label {end:.7g} is taken as a marker for no data."
            splits = np.where(values == end, checks.LEFT_OUT, listing.splits).astype(np.int8)
            listing = replace(listing, splits=splits).warning(warning)
            values = np.where(values == end, np.median(rest), values)
    training = values[listing.splits == TRAIN]
    if not len(training):  # It is only to be scored.
        training = values
    count = int(np.clip(len(training) // 20, 2, _STRATA))
    shares = np.arange(1, count) / count
    edges = np.unique([*np.quantile(training, shares, method="higher"), training.min()])
    if len(edges) < 2 and training.max() > edges[0]:
        edges = np.array([edges[0], training[training > edges[0]].min()])
    ends = [*edges[1:], training.max()]
    names = tuple(f"{figure(a)} to {figure(b)}" for a, b in zip(edges, ends, strict=True))
    strata = edges[1:].searchsorted(values, "right").astype(np.int32)
    targets = Targets((listing.label_name or "value",), values)
    return replace(listing, classes=names, labels=strata, targets=targets)


def _as_lists(listing: Listing) -> Listing:
    """An input's stratum is its rarest label."""
    lists = [{each.strip() for each in own.split(BETWEEN_LABELS)} - {""} for own in listing.classes]
    names = listing.label_names or tuple(sorted(set().union(*lists)))
    if len(names) > MAX_LABELS:
        raise InputError(f"There are {len(names):,} labels, and the limit is {MAX_LABELS:,}.")
    flags = np.array([[name in own for name in names] for own in lists], np.uint8)[listing.labels]
    counts = flags[listing.splits == TRAIN].sum(axis=0)
    rarest = np.where(flags & (counts > 0), counts, np.inf).argmin(axis=1)
    strata = np.where((flags & (counts > 0)).any(axis=1), rarest, len(names))
    if (listing.splits == TRAIN).any():
        strata[~np.isin(strata, strata[listing.splits == TRAIN])] = counts.argmax()
    for unused in np.flatnonzero(counts == 0)[:5] if counts.any() else ():
        listing = listing.warning(f"No training input has the label '{names[unused]}'.")
    classes, targets = (*names, "no label"), Targets(names, flags)
    return replace(listing, classes=classes, labels=strata.astype(np.int32), targets=targets)


def _counting_the_missing(listing: Listing) -> Listing:
    if not len(rows := np.flatnonzero(listing.splits == checks.LEFT_OUT)):
        return listing
    if listing.task != REGRESSION:
        raise InputError("Some labels are NaN, which is no class. Remove those inputs.")
    ignored = (Skipped(listing.names[n], "without a number") for n in rows.tolist())
    warning = f"Ignored {plural(len(rows), 'input')} without a number."
    return replace(listing, ignored=(*listing.ignored, *ignored)).warning(warning)
