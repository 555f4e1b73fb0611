"""The recordings that the shipped policy is trained on."""

import numpy as np

from benchmarks.policy.record import record
from benchmarks.policy.replay import Recording, Replay
from benchmarks.policy.tasks import Examples
from nas_a3c.files import pack


def test_a_recorded_task_replays_and_its_default_branches_solve_it(tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.policy.record.COUNTS", (16,))
    labels, searched = np.arange(60) % 2, np.arange(40)
    tones = np.sin(np.outer(0.5 + labels, np.arange(16)))
    signals = tones[..., None] + np.random.default_rng(0).normal(0, 0.1, (60, 16, 1))
    arrays = record(Examples(signals, labels, searched, unseen=20))
    (tmp_path / "tones.npz").write_bytes(pack(arrays | {"source": np.array("generated")}))

    replay = Replay(Recording(tmp_path / "tones.npz"), room=3, rows=searched, budget=1)
    assert replay.unseen_merit(frozenset(replay.kept)) > 0.9
