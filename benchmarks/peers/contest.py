"""What `accuracy.py` hands to a peer, which may run where nas-a3c is not installed."""

import json
import sys
import time
from pathlib import Path

import numpy as np

STARTED = time.monotonic()
DATA, WORK = Path(sys.argv[1]), Path(sys.argv[5])
SECONDS, SEED, MIRROR = float(sys.argv[2]), int(sys.argv[3]), sys.argv[4] == "1"


def split(name: str) -> tuple[np.ndarray, np.ndarray]:
    return np.load(DATA / f"{name}-images.npy"), np.load(DATA / f"{name}-labels.npy")


def seconds_left() -> float:
    """Scoring on the test split is left out of a peer's time, which is in its favour."""
    return SECONDS - (time.monotonic() - STARTED)


def report(model) -> None:
    images, labels = split("test")
    predicted = model.predict(images.astype(np.float32), batch_size=256, verbose=0).argmax(axis=1)
    print(json.dumps({"test_accuracy": float(np.mean(predicted == labels))}))
