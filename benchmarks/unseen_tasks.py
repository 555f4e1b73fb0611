"""Write four tasks of kinds that the suite lacks, as .npz files for `benchmarks.suite`.

    python -m benchmarks.unseen_tasks OUT

They show how the search does on data that its openings were not made for. Tune nothing on them.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from nas_a3c import datasets

COUNTS = {"train": 15_000, "val": 2_000, "test": 5_000}
Examples = tuple[np.ndarray, np.ndarray]


def built_in(name: str, split: str) -> Examples:
    data = datasets.load(name, datasets.DataSettings(), default_side=lambda _: 32)
    chosen = {"train": data.train, "val": data.validation, "test": data.test}[split]
    return np.asarray(chosen.images), np.asarray(chosen.labels)


def tiles(rng: np.random.Generator, split: str) -> Examples:
    """Four CIFAR-10 photos: of how many classes? After CIFARTile, of Geada et al., 2024."""
    images, labels = built_in("cifar10", split)
    members = [np.flatnonzero(labels == each) for each in range(10)]
    kinds, mosaics = rng.integers(1, 5, COUNTS[split]), []
    for count in kinds:
        classes = rng.permutation(np.resize(rng.permutation(10)[:count], 4))
        four = [images[rng.choice(members[each])] for each in classes]
        mosaics.append(np.vstack([np.hstack(four[:2]), np.hstack(four[2:])]))
    return np.array(mosaics), kinds - 1


def shuffled_clothes(rng: np.random.Generator, split: str) -> Examples:
    """Fashion-MNIST with its pixels in one fixed, random order, so that neighbours mean nothing."""
    images, labels = built_in("fashion-mnist", split)
    chosen = rng.permutation(len(labels))[: COUNTS[split]]
    order = np.random.default_rng(0).permutation(28 * 28)
    return images[chosen].reshape(-1, 28 * 28)[:, order].reshape(-1, 28, 28), labels[chosen]


def hex_boards(rng: np.random.Generator, split: str) -> Examples:
    """Full boards of Hex, with a plane for each player: does the first join top and bottom?"""
    boards, wins = rng.random((COUNTS[split], 11, 11)) < 0.5, []
    for board in boards:
        groups, _ = ndimage.label(board, [[0, 1, 1], [1, 1, 1], [1, 1, 0]])
        wins.append(np.intersect1d(groups[0], groups[-1]).any())
    return np.stack([boards, ~boards], axis=-1).astype(np.float32), np.array(wins, int)


def modulations(rng: np.random.Generator, split: str) -> Examples:
    """512 noisy I/Q samples of a radio signal: which constellation? After O'Shea et al., 2016."""
    levels = np.array([-3, -1, 1, 3])
    rings = [np.exp(2j * np.pi * np.arange(points) / points) for points in (2, 4, 8)]
    constellations = [*rings, levels, np.add.outer(levels, 1j * levels).ravel(), np.arange(2)]
    labels, signals = rng.integers(len(constellations), size=COUNTS[split]), []
    for label in labels:
        symbols = np.repeat(rng.choice(constellations[label], 130), 4)
        wave = np.convolve(symbols, np.hanning(5), "same")[rng.integers(8) :][:512]
        phase = 2 * np.pi * rng.random() + rng.normal(0, 0.003) * np.arange(512)
        wave = wave * np.exp(1j * phase) / np.sqrt(np.mean(np.abs(wave) ** 2))
        noise = rng.normal(0, rng.uniform(0.15, 0.7), (512, 2))
        signals.append(np.stack([wave.real, wave.imag], axis=-1) + noise)
    return np.array(signals, np.float32), labels


def write(about: str, tasks: Sequence[Callable[[np.random.Generator, str], Examples]]) -> None:
    parser = argparse.ArgumentParser(description=about.splitlines()[0])
    parser.add_argument("out", type=Path)
    out, rng = parser.parse_args().out, np.random.default_rng(0)
    out.mkdir(parents=True, exist_ok=True)
    for make in tasks:
        arrays = {}
        for split in COUNTS:
            arrays[f"x_{split}"], arrays[f"y_{split}"] = make(rng, split)
        np.savez(out / f"{make.__name__.replace('_', '-')}.npz", **arrays)


if __name__ == "__main__":
    write(__doc__, [tiles, shuffled_clothes, hex_boards, modulations])
