"""Deciding each input's split, so that no held-out input is known from training."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nas_a3c.datasets import checks
from nas_a3c.datasets.checks import LEFT_OUT
from nas_a3c.datasets.listing import NO_GROUP, TEST, TRAIN, VALIDATION, Listing, Timeline
from nas_a3c.datasets.settings import DataSettings
from nas_a3c.datasets.split import shuffled, splits
from nas_a3c.errors import InputError
from nas_a3c.text import plural

FEWEST_GROUPS = 8
"""Two models cannot be compared on fewer groups than this."""
_FLATTERED = (
    "There are too few groups to hold one out for validation, so validation scores are of groups "
    "that were trained on, and may be far above the test score."
)
_STRETCH = 4
"""So many windows' lengths of a long recording count as one independent piece."""


@dataclass(frozen=True)
class Ties:
    """What makes inputs depend on one another, besides their groups."""

    copies: np.ndarray
    """Copies of one input have the same number here."""
    timeline: Timeline | None

    def known_from(self, chosen: np.ndarray) -> np.ndarray:
        """Return a mask of the copies of those in the mask `chosen`, and of what overlaps them."""
        copied = np.isin(self.copies, self.copies[chosen])
        return copied | self.timeline.overlapping(chosen) if self.timeline else copied

    def count_groups(self, groups: np.ndarray | None) -> int | None:
        if groups is not None:
            return int(np.count_nonzero(np.unique(groups) != NO_GROUP))
        return len(np.unique(self.timeline.recordings)) if self.timeline else None

    def notes(self, identities: np.ndarray) -> Iterator[str]:
        if near := len(np.unique(identities)) - len(np.unique(self.copies)):
            yield f"Copies: {plural(near, 'image')} resized or recompressed, kept with the original"
        if self.timeline:
            sizes = np.bincount(self.timeline.recordings)
            shared = plural(int(np.sum(sizes > 1)), "recording")
            windows = f"{sizes[sizes > 1].sum():,} windows"
            yield f"Overlaps: {windows} share samples, in {shared}; no two splits do"


@dataclass(frozen=True)
class Partition:
    splits: np.ndarray
    units: np.ndarray
    """Inputs that are not independent have the same number here."""
    caveats: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def partition(
    listing: Listing, given: np.ndarray, ties: Ties, origins: np.ndarray, settings: DataSettings
) -> Partition:
    """Complete the user's `given` splits. An input draws its split by its hash in `origins`."""
    labels, seed = listing.labels, settings.split_seed
    if listing.is_built_in:
        return Partition(shuffled.complete(given, labels, ties.copies, seed), ties.copies)
    if settings.group_by and (crossing := checks.crossing_groups(listing, given)):
        raise InputError(
            f"{crossing}, and --group asks for each to be in one. Correct the split, or pass the "
            "data unsplit. To keep it as it is, leave out --group."
        )
    start = np.where((given == TRAIN) & ties.known_from(given > TRAIN), LEFT_OUT, given)
    checks.require_training_left(listing, given, start)

    groups = listing.groups if settings.group_by else _divisible_groups(listing, start)
    units = splits.join(ties.copies, groups)
    pieces, is_long = units, np.zeros(len(units), bool)
    if timeline := ties.timeline:
        is_long = _in_long_recordings(timeline, start, labels, groups)
        stretches = timeline.starts // (_STRETCH * timeline.length) * is_long
        pieces = splits.join(units, 1 + timeline.recordings + len(units) * stretches)
        units = splits.join(units, 1 + timeline.recordings)
    cut = splits.complete(start, labels, units, splits.group_or(origins, groups), seed)
    is_scarce = groups is not None and len(np.unique(groups[cut != TEST])) < FEWEST_GROUPS
    if shares := listing.guesses_groups and is_scarce and not timeline and VALIDATION not in start:
        # One voice of four is too little to choose by, and too much to do without.
        cut[cut == VALIDATION] = TRAIN
        cut = splits.complete(cut, labels, ties.copies, origins, seed)
    if timeline and (by_time := is_long & (start == TRAIN)).any():
        cut[by_time] = TRAIN
        in_order = np.flatnonzero(by_time)[np.argsort(timeline.starts[by_time], kind="stable")]
        strata = splits.by_value((timeline.recordings * len(labels) + labels)[in_order])
        _cut_by_time(cut, start, [in_order[places] for places in strata], ties)
        checks.require_training_left(listing, given, cut)
    caveats = tuple(_caveats(listing, cut, ties, shares))
    return Partition(cut, pieces, caveats, (_FLATTERED,) if shares else ())


def _divisible_groups(listing: Listing, start: np.ndarray) -> np.ndarray | None:
    """Where each class is a single group, no group can be held out of training."""
    if listing.groups is None:
        return None
    groups, labels = listing.groups[start == TRAIN], listing.labels[start == TRAIN]
    if all(len(np.unique(groups[members])) == 1 for members in splits.by_value(labels)):
        return np.where(start == TRAIN, np.uint64(NO_GROUP), listing.groups)
    return listing.groups


def _in_long_recordings(
    timeline: Timeline, start: np.ndarray, labels: np.ndarray, groups: np.ndarray | None
) -> np.ndarray:
    """Mark the windows of recordings that hold much of a class, or of a held-out split."""
    strata = np.where(start == TRAIN, labels, labels.max() + 2 + start)
    long = []
    for members in splits.by_value(strata):
        recordings, counts = np.unique(timeline.recordings[members], return_counts=True)
        if start[members[0]] != LEFT_OUT and 2 * counts.max() >= len(members) >= 10:
            long += recordings[counts > max(2, 0.15 * len(members))].tolist()
    return np.isin(timeline.recordings, long) & (groups is None or groups == NO_GROUP)


def _cut_by_time(cut: np.ndarray, start: np.ndarray, strata: list[np.ndarray], ties: Ties) -> None:
    """The end of each class in each recording is the test, and what comes before it validation."""
    share = splits.held_out_share(int(np.sum(start == TRAIN)))
    for split in (split for split in (TEST, VALIDATION) if split not in start):
        for members in strata:
            free = members[cut[members] == TRAIN]
            cut[free[max(1, len(free) - round(share * len(members))) :]] = split
        cut[(cut == TRAIN) & ties.known_from(cut == split)] = LEFT_OUT  # The gap.


def _caveats(listing: Listing, cut: np.ndarray, ties: Ties, shares: bool) -> Iterator[str]:
    """Yield what must be said of the test score. `shares` is true if validation splits groups."""
    apart = np.where(cut == VALIDATION, TRAIN, cut) if shares else cut
    if crossing := checks.crossing_groups(listing, apart):
        yield f"{crossing}, so the score on new groups may be lower."
    if seen := int(np.sum((cut == TEST) & ties.known_from(cut == VALIDATION))):
        yield f"The validation split, which chose the model, repeats {plural(seen, 'test input')}."
    if ties.timeline:
        recordings = ties.timeline.recordings
        if np.isin(recordings[cut == TEST], recordings[cut == TRAIN]).any():
            yield "The test inputs come from a recording that was trained on, at another time."
