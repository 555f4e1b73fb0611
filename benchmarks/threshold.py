"""How often new inputs get the recall that a threshold promises, in simulation.

    python -m benchmarks.threshold [--runs 2000]

A positive's probability is uniform, and alike within a group, so a threshold's recall is known.
"""

import argparse

import numpy as np
from scipy.special import ndtr

from nas_a3c.targets import threshold

RECALL = 0.95


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=2_000)
    runs, rng = parser.parse_args().runs, np.random.default_rng(0)
    print("| Positives | Groups | Promised, median | Held |\n" + "| --- " * 4 + "|")
    for count, size in ((20, 1), (60, 1), (300, 1), (300, 5), (300, 20)):
        groups, likeness, found = np.arange(count) // size, 0.4 * (size > 1), []
        for own, shared in rng.normal(size=(runs, 2, count)):
            chances = ndtr(likeness**0.5 * shared[groups] + (1 - likeness) ** 0.5 * own)
            chosen = threshold.choose("", RECALL, chances, np.ones(count, bool), groups)
            found.append((min(RECALL, chosen.promised_recall), 1 - chosen.value))
        promised, real = np.transpose(found)
        held, shown = np.mean(real >= promised), count // size if size > 1 else "none"
        print(f"| {count} | {shown} | {np.median(promised):.1%} | {held:.1%} |")


if __name__ == "__main__":
    main()
