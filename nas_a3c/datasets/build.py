"""Decoding a listing once, splitting it, and writing the folder that `Dataset.open` maps.

Copies and overlaps must be known before the split is, so pixels first go to a scratch file in the
source's order and are then dealt out to the splits. Both passes hold one block at a time.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from io import BufferedRandom
from pathlib import Path

import numpy as np

from nas_a3c.datasets import batches, checks
from nas_a3c.datasets.dataset import IGNORED, MANIFEST, SPLITS, Names, Skipped, array_file
from nas_a3c.datasets.decode import scale, values
from nas_a3c.datasets.decode.images import OUT_OF_MEMORY, UnreadableImage, with_channels
from nas_a3c.datasets.listing import TEST, TRAIN, Listing, Progress, Size, block_length, hash_each
from nas_a3c.datasets.settings import CLASSIFICATION, DataSettings
from nas_a3c.datasets.split import copies, overlaps, splits
from nas_a3c.datasets.split.partition import Ties, partition
from nas_a3c.errors import NasError
from nas_a3c.inputs import InputSpec, Range
from nas_a3c.text import compact, plural

_GREY_TOLERANCE = 2
"""Lossy formats leave the channels of a grey picture slightly apart."""
_REPEATS = "a copy of a validation or test input, or overlaps one"


@dataclass(frozen=True)
class _Decoded:
    scratch: BufferedRandom
    row: np.dtype
    """The type and the shape of one input in the scratch file."""
    channels: int
    pixel_range: Range | None
    identities: np.ndarray
    """A 64-bit hash of each image's pixels."""
    origins: np.ndarray
    """A hash of each image as it was given, before any resizing."""
    splits: np.ndarray
    """The listing's splits, with unreadable images left out."""
    skipped: list[Skipped]

    def blocks(self, indices: np.ndarray) -> Iterator[np.ndarray]:
        length = block_length(self.row.itemsize)
        for start in range(0, len(indices), length):
            yield self.read(indices[start : start + length])

    def read(self, indices: np.ndarray) -> np.ndarray:
        images = np.empty(len(indices), self.row)
        runs = np.flatnonzero(np.diff(indices, prepend=-2) != 1).tolist()
        for start, stop in zip(runs, [*runs[1:], None], strict=True):
            self.scratch.seek(int(indices[start]) * self.row.itemsize)
            self.scratch.readinto(images[start:stop].data)
        return with_channels(images, self.channels)


def build(
    folder: Path, listing: Listing, size: Size, settings: DataSettings, progress: Progress
) -> None:
    shape = (*size, listing.pixels.channels or 3)
    checks.require_bearable(shape, not listing.pixels.values, settings.force)
    row = np.dtype((np.float32 if listing.pixels.values else np.uint8, shape))
    _require_room(folder, listing, row.itemsize)
    with tempfile.TemporaryFile(dir=folder) as scratch:
        decoded = _decode(listing, row, scratch, progress)
        inputs = InputSpec((*size, decoded.channels), pixel_range=decoded.pixel_range)
        checks.require_classes(listing, decoded.splits)
        if not settings.force:
            _require_measurements(listing, decoded, inputs)
        ties = _ties(listing, decoded, settings)
        parts = partition(listing, decoded.splits, ties, decoded.origins, settings)
        assigned, seed = parts.splits, settings.split_seed
        checks.require_scorable(listing, assigned)

        # A class whose every image was unreadable is dropped.
        present = np.unique(listing.labels[assigned != checks.LEFT_OUT])
        names = listing.targets.names if listing.targets else [listing.classes[n] for n in present]
        classes = list(map(_storable, names))
        digests, groups = [], []
        for split, title in enumerate(SPLITS):
            members = np.flatnonzero(assigned == split)
            labels = np.searchsorted(present, listing.labels[members]).astype("<i4")
            if split != TEST:
                order = splits.stratified_order(labels, np.random.default_rng([seed, split, 1]))
                members, labels = members[order], labels[order]
            if listing.targets:
                labels = listing.targets.values[members]
            pixels = _write_images(array_file(folder, title, "images"), decoded, members)
            np.save(array_file(folder, title, "labels"), labels)
            groups.append(parts.units[members])
            np.save(array_file(folder, title, "groups"), groups[split])
            files = np.array([Names.encode(listing.names[n]) for n in members.tolist()], "S")
            np.save(array_file(folder, title, "names"), files)
            digests.append(_hash(classes, pixels, hashlib.sha256(labels.tobytes()).hexdigest()))

    found = [*checks.warnings(listing, assigned, decoded.identities), *parts.warnings]
    repeats = np.flatnonzero((assigned == checks.LEFT_OUT) & (decoded.splits != checks.LEFT_OUT))
    ignored = [*listing.ignored, *(Skipped(listing.names[n], _REPEATS) for n in repeats.tolist())]
    notes = [*listing.notes, *ties.notes(decoded.identities)]
    if len(repeats):
        notes.append(f"Left out: {plural(len(repeats), 'training input')}, each {_REPEATS}")
    if listing.pixels.values:
        written = [np.load(array_file(folder, title, "images"), mmap_mode="r") for title in SPLITS]
        inputs = values.standardised(listing.inputs or listing.pixels.values, written[TRAIN])
        inputs = replace(inputs, rate=inputs.rate or settings.rate)
        if not settings.force:
            for split in np.setdiff1d(listing.splits, [TRAIN, checks.LEFT_OUT]):
                scale.check(written[split], inputs, f"{SPLITS[split]} inputs")
    is_colour = inputs.is_picture and decoded.channels == 3
    manifest = {
        "name": listing.name,
        "classes": classes,
        "task": listing.task or CLASSIFICATION,
        "skipped": _storable_pairs(decoded.skipped),
        "notes": list(map(_storable, notes)),
        "warnings": list(map(_storable, [*listing.warnings, *found])),
        "caveats": parts.caveats,
        "groups": ties.count_groups(listing.groups),
        "fingerprint": _hash(digests[:TEST]) + _grouping(listing, groups[:TEST]),
        "test_fingerprint": digests[TEST] + _grouping(listing, groups[TEST:]),
        # Grey images are mostly writing, symbols and scans, where left and right matter.
        "mirror": is_colour if listing.mirror is None else listing.mirror,
        "inputs": asdict(inputs),
    }
    (folder / IGNORED).write_text(json.dumps(_storable_pairs(ignored)), encoding="utf-8")
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def _require_room(folder: Path, listing: Listing, image_bytes: int) -> None:
    """Check that the disk can hold the images twice: in the scratch file and in the splits."""
    needed = 2 * len(listing.labels) * image_bytes
    if needed > (free := shutil.disk_usage(folder).free):
        raise NasError(
            f"Decoding {listing.name} needs up to {compact(needed, 'B')} in {folder.parent}, which "
            f"has {compact(free, 'B')} free. Make room, set NAS_A3C_CACHE to a folder on a larger "
            "disk, or lower --image-size."
        )


def _require_measurements(listing: Listing, decoded: _Decoded, inputs: InputSpec) -> None:
    """Refuse values that hold markers, and held-out pictures that are on another scale."""
    if listing.pixels.values:
        for grids in decoded.blocks(np.arange(len(listing.labels))):
            values.require_no_markers(grids)
    else:
        batches.check_scale(listing, inputs, "images", trusted=TRAIN)


def _ties(listing: Listing, decoded: _Decoded, settings: DataSettings) -> Ties:
    count, identities = len(listing.labels), decoded.identities
    if listing.is_built_in or listing.timeline or settings.ignores_groups:
        return Ties(identities, listing.timeline)
    if listing.pixels.values:
        return Ties(identities, overlaps.find(decoded.read, count))
    if min(decoded.row.shape[:2]) < copies.MIN_SIDE:
        return Ties(identities, None)
    small = np.concatenate([copies.thumbnails(each) for each in decoded.blocks(np.arange(count))])
    return Ties(copies.find(decoded.read, small, identities, listing.labels), None)


def _decode(listing: Listing, row: np.dtype, file: BufferedRandom, progress: Progress) -> _Decoded:
    total = len(listing.labels)
    pixel_range = listing.pixels.pixel_range(np.flatnonzero(listing.splits == TRAIN))
    identities, origins = np.empty((2, total), np.uint64)
    usable, skipped = listing.splits.copy(), list(listing.skipped)
    channels, done = listing.pixels.channels, 0
    progress(done, total)
    for block in listing.pixels.blocks((row.shape[0], row.shape[1]), pixel_range):
        images = np.ascontiguousarray(block.images)
        rows = slice(done, done + len(images))
        file.write(images.data)
        identities[rows] = hash_each(images)
        origins[rows] = identities[rows] if block.origins is None else block.origins
        for place, reason in block.unreadable:
            if reason == OUT_OF_MEMORY:  # To skip it would make the data depend on the machine.
                raise UnreadableImage(listing.names[done + place], reason)
            usable[done + place] = checks.LEFT_OUT
            skipped.append(Skipped(listing.names[done + place], reason))
        checks.require_few_skipped(skipped, total + len(listing.skipped), listing.noun)
        # Test images have no say in the shape of the model.
        if channels is None and _has_colour(images[usable[rows] != TEST]):
            channels = 3
        done += len(images)
        progress(done, total)
    return _Decoded(file, row, channels or 1, pixel_range, identities, origins, usable, skipped)


def _has_colour(rgb: np.ndarray) -> bool:
    red, green, blue = np.moveaxis(rgb.astype(np.int16), -1, 0)
    return any(bool((abs(other - green) > _GREY_TOLERANCE).any()) for other in (red, blue))


def _write_images(path: Path, decoded: _Decoded, members: np.ndarray) -> str:
    """Write an `.npy` file and return a hash of its pixels.

    Plain writes, because a full disk behind a writable memory map kills the process.
    """
    shape = (len(members), *decoded.row.shape[:2], decoded.channels)
    digest = hashlib.sha256(str(shape).encode())
    with path.open("wb") as file:
        header = {"descr": decoded.row.base.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for images in decoded.blocks(members):
            file.write(images.data)
            digest.update(images.data)
    return digest.hexdigest()


def _storable(text: str) -> str:
    return Names.encode(text).decode()


def _storable_pairs(images: Iterable[Skipped]) -> list[tuple[str, str]]:
    return [(_storable(image.name), image.reason) for image in images]


def _grouping(listing: Listing, groups: list[np.ndarray]) -> str:
    """The end of a fingerprint: a hash of which inputs share a group, however they are numbered."""
    if listing.is_built_in:  # Its groups follow from its pixels.
        return ""
    _, first, inverse = np.unique(np.concatenate(groups), return_index=True, return_inverse=True)
    return "-" + hashlib.sha256(first[inverse].astype("<i8").tobytes()).hexdigest()[:8]


def _hash(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
