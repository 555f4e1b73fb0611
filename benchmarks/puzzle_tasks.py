"""Write five tasks that a usual network does not suit, as .npz files for `benchmarks.recordings`.

    python -m benchmarks.puzzle_tasks OUT

The openings and the policy for edits are developed on these, and never on `unseen_tasks`.
"""

import numpy as np
from scipy import ndimage

from benchmarks.unseen_tasks import COUNTS, Examples, built_in, write


def mazes(rng: np.random.Generator, split: str) -> Examples:
    """Random walls and two marks: does a path join them?"""
    boards, joined = [], []
    while len(boards) < COUNTS[split]:
        free = rng.random((18, 18)) < 0.6
        rooms, marks = ndimage.label(free)[0], np.zeros_like(free)
        marks.flat[rng.choice(np.flatnonzero(free), 2, replace=False)] = True
        if (np.ptp(rooms[marks]) == 0) == len(boards) % 2:
            joined.append(len(boards) % 2)
            boards.append(np.stack([free, marks], axis=-1))
    return np.array(boards, np.float32), np.array(joined)


def life(rng: np.random.Generator, split: str) -> Examples:
    """A board of Conway's Life: in which fifth of all boards is its next population?"""
    boards = rng.random((COUNTS[split], 16, 16)) < 0.35
    around = ndimage.convolve(boards.astype(int), np.ones((1, 3, 3), int), mode="constant") - boards
    population = ((around == 3) | (boards & (around == 2))).sum(axis=(1, 2))
    return boards.astype(np.float32), np.digitize(population, [85, 91, 96, 102])


def pairs(rng: np.random.Generator, split: str) -> Examples:
    """Two pieces of Fashion-MNIST, side by side: are they of one class?"""
    images, labels = built_in("fashion-mnist", split)
    members = [np.flatnonzero(labels == each) for each in range(10)]
    same, left = rng.integers(2, size=COUNTS[split]), rng.integers(10, size=COUNTS[split])
    right = (left + (1 - same) * rng.integers(1, 10, COUNTS[split])) % 10
    halves = [images[[rng.choice(members[each]) for each in side]] for side in (left, right)]
    return np.concatenate(halves, axis=2), same


def checks(rng: np.random.Generator, split: str) -> Examples:
    """A king among rooks, bishops and pawns, each kind on its own plane: is it in check?"""
    boards, checked = np.zeros((COUNTS[split], 8, 8, 4), np.float32), []
    lines = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1) if down or across]
    for board in boards:
        rows, columns = np.divmod(rng.permutation(64)[:17], 8)
        board[rows, columns, [0, *[1] * 3, *[2] * 3, *[3] * 10]] = 1
        attackers = 0
        for down, across in lines:
            ray = ((rows[0] + n * down, columns[0] + n * across) for n in range(1, 8))
            met = [board[at] for at in ray if 0 <= min(at) <= max(at) < 8 and board[at].any()]
            attackers += bool(met) and met[0][2 if down and across else 1]
        checked.append(attackers > 0)
    return boards, np.array(checked, int)


def leftmost(rng: np.random.Generator, split: str) -> Examples:
    """Three MNIST digits, anywhere on a wide canvas: which is furthest to the left?"""
    images, labels = built_in("mnist", split)
    small = images.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)).astype(np.uint8)
    chosen = rng.integers(len(labels), size=(COUNTS[split], 3))
    canvases = np.zeros((COUNTS[split], 42, 42), np.uint8)
    for canvas, three in zip(canvases, small[chosen], strict=True):
        lefts = np.sort(rng.choice(21, 3, replace=False)) + np.arange(3) * 4
        for digit, top, left in zip(three, 14 * rng.permutation(3), lefts, strict=True):
            canvas[top : top + 14, left : left + 14] = digit
    return canvases, labels[chosen[:, 0]]


if __name__ == "__main__":
    write(__doc__, [mazes, life, pairs, checks, leftmost])
