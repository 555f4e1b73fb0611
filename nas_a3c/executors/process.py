"""One trainer process, restarted whenever it dies, hangs or has grown old.

It is a fresh interpreter with pipes. Forking is unsafe with TensorFlow, and multiprocessing's
spawning would run a user's script again if it had no `__main__` guard.
"""

import contextlib
import logging
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections import deque
from typing import IO, Any

from nas_a3c.errors import InputError, SearchOver
from nas_a3c.evaluator.hardware import Placement
from nas_a3c.evaluator.jobs import Job, Train
from nas_a3c.evaluator.spec import BranchFit, Carving
from nas_a3c.executors.base import JobError, TrainerFault, TrainerSetup

log = logging.getLogger(__name__)

JOBS_PER_LIFE = 100
"""TensorFlow keeps a little of every graph that it has traced, until the process ends."""
SOLVING_WEAR = 0.05
"""A job that traces nothing counts for this much, as a new process loses cached features."""
START_SECONDS = 180
"""A new process gets at least this long to answer, as it has TensorFlow to import."""
EXIT_SECONDS = 5
"""A process closes its pipes before it ends. Killing it sooner would hide its exit status."""


def environment_of(placement: Placement) -> dict[str, str]:
    path = os.pathsep.join(entry or "." for entry in sys.path)
    return placement.defaults() | os.environ | placement.environment() | {"PYTHONPATH": path}


class _Child:
    """A process that imports its `runner`, and then waits for its setup."""

    def __init__(self, placement: Placement, runner: str) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nas_a3c.executors.serve", runner],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment_of(placement),
            # Ctrl-C is for the coordinator, which then ends its trainers.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.jobs = 0.0
        self.has_answered = False
        self.requests: queue.Queue[Any] = queue.Queue()
        self.answers: queue.Queue[tuple[str, Any]] = queue.Queue()
        self._last_words: deque[str] = deque(maxlen=1)
        self._logger = _spawn(self._log, self.process.stderr)
        _spawn(self._write, self.process.stdin)
        _spawn(self._read, self.process.stdout)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self.requests.put(None)

    def cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(EXIT_SECONDS)
        self.kill()
        if (status := self.process.returncode) < 0:
            hint = ", as happens when memory runs out" if status == -9 else ""
            return f"The trainer was killed by signal {-status}{hint}."
        self._logger.join(timeout=1)
        return f"The trainer exited with status {status}. {''.join(self._last_words)}".strip()

    def _write(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(OSError), pipe:
            while (request := self.requests.get()) is not None:
                pickle.dump(request, pipe)
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        try:
            with contextlib.suppress(EOFError, pickle.UnpicklingError), pipe:
                while True:
                    self.answers.put(pickle.load(pipe))
        finally:
            self.answers.put(("died", None))

    def _log(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                self._last_words.append(line.decode(errors="replace").strip())
                log.debug("trainer %d: %s", self.process.pid, self._last_words[-1])


def _spawn(target: Any, pipe: IO[bytes] | None) -> threading.Thread:
    thread = threading.Thread(target=target, args=(pipe,), daemon=True)
    thread.start()
    return thread


_waiting: dict[tuple[Placement, str], _Child] = {}
"""The processes that were started before their data was ready, by placement and runner."""


def start_early(placement: Placement, runner: str = TrainerSetup.runner) -> None:
    """Start a process now, for the next trainer with this placement to take over."""
    _waiting[placement, runner] = _Child(placement, runner)


def end_unclaimed() -> None:
    """End the processes that were started early, and that no trainer has taken over."""
    while _waiting:
        _waiting.popitem()[1].kill()


def _started(setup: TrainerSetup, placement: Placement) -> _Child:
    child = _waiting.pop((placement, setup.runner), None) or _Child(placement, setup.runner)
    child.requests.put(setup)
    return child


class TrainerProcess:
    """Runs one job at a time. `close` may come from any thread."""

    def __init__(self, setup: TrainerSetup, placement: Placement) -> None:
        self._setup, self.placement = setup, placement
        self._lock = threading.Lock()
        self._closed = False
        self._child = _started(setup, placement)

    def run(self, job: Job) -> Any:
        child = self._fit_child()
        solves = isinstance(job, Train) and isinstance(job.spec.method, BranchFit | Carving)
        child.jobs += SOLVING_WEAR if solves else 1
        child.requests.put(job)
        while True:
            patience = max(self._setup.stall_seconds, 0 if child.has_answered else START_SECONDS)
            try:
                kind, content = child.answers.get(timeout=patience)
            except queue.Empty:
                child.kill()
                raise TrainerFault(
                    f"The trainer hung: no sign of life for {patience:g} s."
                ) from None
            child.has_answered = True
            if kind == "result":
                return content
            if kind == "error":
                raise JobError(content)
            if kind == "unusable":
                raise InputError(content)
            if kind == "died":
                raise SearchOver if self._closed else TrainerFault(child.cause_of_death())

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._child.kill()

    def _fit_child(self) -> _Child:
        with self._lock:
            if self._closed:
                raise SearchOver
            if self._child.process.poll() is not None or self._child.jobs >= JOBS_PER_LIFE:
                self._child.kill()
                self._child = _started(self._setup, self.placement)
            return self._child
