"""How often the 95% intervals hold the truth, in simulation, with and without groups.

    python -m benchmarks.intervals [--runs 2000]

Each group has an accuracy of its own, drawn from a beta distribution, and a size of its own.
"""

import argparse
from itertools import product

import numpy as np

from nas_a3c.targets.scores import Scores

INPUTS, CLASSES = 600, 3


def coverage(groups: int, accuracy: float, likeness: float, mixed: bool, runs: int) -> np.ndarray:
    """Of accuracy and of balanced accuracy. `likeness` is the correlation within a group.

    Unless `mixed`, a group has one class, as a patient has one diagnosis.
    """
    rng, held, strength = np.random.default_rng(0), [], 1 / likeness - 1
    for _ in range(runs):
        members = np.arange(INPUTS)
        if groups < INPUTS:
            members = rng.choice(groups, INPUTS, p=rng.dirichlet(np.full(groups, 4.0)))
        labels = rng.integers(CLASSES, size=INPUTS) if mixed else members % CLASSES
        chances = rng.beta(accuracy * strength, (1 - accuracy) * strength, groups)
        answers = np.where(rng.random(INPUTS) < chances[members], labels, (labels + 1) % CLASSES)
        scores = Scores.of_answers(labels, answers, members, "abc")
        intervals = scores.accuracy.interval, scores.balanced.interval
        held.append([low <= accuracy <= high for low, high in intervals])
    return np.mean(held, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=2_000)
    runs = parser.parse_args().runs
    print("| Groups | Accuracy, least | mean | Balanced, least | mean |\n" + "| --- " * 5 + "|")
    for groups in (6, 15, 60, INPUTS):
        cases = product((0.7, 0.9, 0.97), (0.05, 0.2, 0.5), (True, False))
        found = np.array([coverage(groups, *case, runs) for case in cases])
        cells = (f"{each.min():.1%} | {each.mean():.1%}" for each in found.T)
        print(f"| {groups if groups < INPUTS else 'none'} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
