"""Decoding a listing once, splitting it, and writing the folder that `Dataset.open` maps.

Identical images must be known before the split is, so pixels first go to a scratch file in the
source's order and are then dealt out to the splits. Both passes hold one block at a time.
"""

import hashlib
import json
import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from nas_a3c.datasets import checks, splits
from nas_a3c.datasets.dataset import MANIFEST, SPLITS, Names, Skipped, array_file
from nas_a3c.datasets.images import STRETCH, to_grey
from nas_a3c.datasets.listing import TEST, Listing, Progress, Size, block_length

_GREY_TOLERANCE = 2
"""Lossy formats leave the channels of a grey picture slightly apart."""


@dataclass(frozen=True)
class _Decoded:
    scratch: IO[bytes]
    stored_shape: tuple[int, int, int]
    channels: int
    identities: np.ndarray
    """A 64-bit hash of each image's pixels."""
    splits: np.ndarray
    """The listing's, with unreadable images left out."""
    skipped: list[Skipped]

    def blocks(self, indices: np.ndarray) -> Iterator[np.ndarray]:
        image_bytes = math.prod(self.stored_shape)
        length = block_length(image_bytes)
        for start in range(0, len(indices), length):
            rows = [self._read(index, image_bytes) for index in indices[start : start + length]]
            images = np.frombuffer(b"".join(rows), np.uint8).reshape(-1, *self.stored_shape)
            yield images if images.shape[3] == self.channels else to_grey(images)

    def _read(self, index: int, image_bytes: int) -> bytes:
        self.scratch.seek(int(index) * image_bytes)
        return self.scratch.read(image_bytes)


def build(folder: Path, listing: Listing, size: Size, seed: int, progress: Progress) -> None:
    with tempfile.TemporaryFile(dir=folder) as scratch:
        decoded = _decode(listing, size, scratch, progress)
        checks.require_classes(listing, decoded.splits)
        units = splits.join(decoded.identities, listing.groups)
        assigned = splits.complete(decoded.splits, listing.labels, units, seed)
        checks.require_scorable(listing, assigned)

        # A class whose every image was unreadable is dropped.
        present = np.unique(listing.labels[assigned != checks.LEFT_OUT])
        classes = [Names.encode(listing.classes[label]).decode() for label in present]
        digests = []
        for split, title in enumerate(SPLITS):
            members = np.flatnonzero(assigned == split)
            labels = np.searchsorted(present, listing.labels[members]).astype("<i4")
            if split != TEST:
                order = splits.stratified_order(labels, np.random.default_rng([seed, split, 1]))
                members, labels = members[order], labels[order]
            pixels = _write_images(array_file(folder, title, "images"), decoded, members)
            np.save(array_file(folder, title, "labels"), labels)
            _write_names(array_file(folder, title, "names"), listing, members)
            digests.append(_hash(classes, pixels, hashlib.sha256(labels.tobytes()).hexdigest()))

    manifest = {
        "name": listing.name,
        "classes": classes,
        "skipped": [(Names.encode(image.name).decode(), image.reason) for image in decoded.skipped],
        "warnings": [*listing.warnings, *checks.warnings(listing, assigned, decoded.identities)],
        "fingerprint": _hash(digests[:TEST]),
        "test_fingerprint": digests[TEST],
        # Grey images are mostly writing, symbols and scans, where left and right matter.
        "mirror": decoded.channels == 3 if listing.mirror is None else listing.mirror,
        "resize": STRETCH,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def _decode(listing: Listing, size: Size, scratch: IO[bytes], progress: Progress) -> _Decoded:
    total = len(listing.labels)
    identities = np.empty(total, np.uint64)
    usable = listing.splits.copy()
    skipped = list(listing.skipped)
    channels = listing.pixels.channels
    done = 0
    progress(done, total)
    for block in listing.pixels.blocks(size):
        images = np.ascontiguousarray(block.images)
        rows = slice(done, done + len(images))
        scratch.write(images.data)
        hashes = b"".join(hashlib.sha256(image.data).digest()[:8] for image in images)
        identities[rows] = np.frombuffer(hashes, np.uint64)
        for place, reason in block.unreadable:
            usable[done + place] = checks.LEFT_OUT
            skipped.append(Skipped(listing.names[done + place], reason))
        checks.require_few_skipped(skipped, total + len(listing.skipped))
        # Test images have no say in the shape of the model.
        if channels is None and _has_colour(images[usable[rows] != TEST]):
            channels = 3
        done += len(images)
        progress(done, total)
    stored_shape = (*size, listing.pixels.channels or 3)
    return _Decoded(scratch, stored_shape, channels or 1, identities, usable, skipped)


def _has_colour(rgb: np.ndarray) -> bool:
    red, green, blue = np.moveaxis(rgb.astype(np.int16), -1, 0)
    return any(bool((abs(other - green) > _GREY_TOLERANCE).any()) for other in (red, blue))


def _write_images(path: Path, decoded: _Decoded, members: np.ndarray) -> str:
    """Write an `.npy` file and return a hash of its pixels.

    Plain writes, because a full disk behind a writable memory map kills the process.
    """
    shape = (len(members), *decoded.stored_shape[:2], decoded.channels)
    digest = hashlib.sha256(str(shape).encode())
    with path.open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for images in decoded.blocks(members):
            file.write(images.data)
            digest.update(images.data)
    return digest.hexdigest()


def _write_names(path: Path, listing: Listing, members: np.ndarray) -> None:
    def encoded() -> Iterator[bytes]:
        return (Names.encode(listing.names[index]) for index in members)

    np.save(path, np.fromiter(encoded(), f"S{max(map(len, encoded()))}", len(members)))


def _hash(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
