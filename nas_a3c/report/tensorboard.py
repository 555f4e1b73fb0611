"""Rewards, losses and each worker's statistics, written for TensorBoard as a search runs."""

import threading
import time
import uuid
from pathlib import Path

from nas_a3c.errors import missing_extra
from nas_a3c.records import Episode
from nas_a3c.store import RunFolder, Store
from nas_a3c.store.disk import writing

try:
    # TensorBoard's own file writer would import TensorFlow, merely to open a file.
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter
except ImportError as error:
    raise missing_extra("--tensorboard", "tensorboard") from error


class TensorBoardLog:
    """This log writes under `tensorboard/` in a run's folder. Threads may share one.

    A step is an episode's number in `search.db`, so a resumed search carries on its curves.
    """

    def __init__(self, folder: Path) -> None:
        run = RunFolder(Path(folder))
        self._step = _episodes_so_far(run)
        self._lock = threading.Lock()
        # TensorBoard reads a folder's files in the order of their names.
        name = f"events.out.tfevents.{int(time.time())}.{self._step:09}.{uuid.uuid4().hex[:8]}"
        self._path = run.path / "tensorboard" / name
        with writing(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._writer = RecordWriter(self._path.open("wb"))
        self._write(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def add(self, episode: Episode) -> None:
        with self._lock:
            self._step += 1
            event = Event(wall_time=time.time(), step=self._step)
            for name, value in _statistics(episode).items():
                for group in ("search", f"worker_{episode.worker}"):
                    event.summary.value.add(tag=f"{group}/{name}", simple_value=value)
            self._write(event)

    def close(self) -> None:
        with self._lock, writing(self._path):
            self._writer.close()

    def _write(self, event: Event) -> None:
        with writing(self._path):
            self._writer.write(event.SerializeToString())
            self._writer.flush()


def _episodes_so_far(run: RunFolder) -> int:
    if not run.database.exists():
        return 0
    with Store.open(run.database) as store:
        return store.episode_count()


def _statistics(episode: Episode) -> dict[str, float]:
    statistics = {
        "reward": sum(step.reward for step in episode.steps),
        "score": episode.steps[-1].score if episode.steps else None,
        "predicted_score": episode.predicted,
        "policy_loss": episode.policy_loss,
        "value_error": episode.value_error,
        "entropy": episode.entropy,
        "deviation": episode.deviation,
        "staleness": episode.staleness,
        "controller_seconds": episode.controller_seconds,
    }
    return {name: float(value) for name, value in statistics.items() if value is not None}
