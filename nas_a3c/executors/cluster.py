"""Trainers on a Dask cluster, one for each worker. Workers may come and go, and share no disk."""

import contextlib
import json
import logging
import threading
import time
import uuid
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

from distributed import Client

from nas_a3c.errors import InputError, NasError, SearchOver
from nas_a3c.evaluator.hardware import DeviceKind
from nas_a3c.evaluator.jobs import Job
from nas_a3c.executors import remote
from nas_a3c.executors.base import TrainerFault, TrainerSetup
from nas_a3c.space.network import Network

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
POLL_SECONDS = 0.25
RENEW_SECONDS = 3.0
LEASE_SECONDS = 30.0
CHUNK_BYTES = 32 * 2**20


class _Unsuitable(Exception):  # noqa: N818
    pass


def connect(scheduler: str) -> Client:
    """Connect by address or scheduler file. TLS comes from Dask's own configuration."""
    address = scheduler
    if "://" not in scheduler and (Path(scheduler).exists() or ":" not in scheduler):
        try:
            address = json.loads(Path(scheduler).read_bytes())["address"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"--scheduler {scheduler} is neither an address, such as tcp://host:8786, nor a "
                "file written by `dask scheduler --scheduler-file`."
            ) from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"The Dask scheduler at {address} cannot be reached: {error}") from error


class DaskExecutor:
    def __init__(
        self, setup: TrainerSetup, client: Client, device: DeviceKind, say: Callable[[str], None]
    ) -> None:
        self._setup, self._client, self._device, self._say = setup, client, device, say
        self._token = uuid.uuid4().hex
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._members: set[str] = set()
        self._ready: set[str] = set()
        self._busy: set[str] = set()
        self._refused: dict[str, str] = {}
        self._lost_scheduler = False
        self._last_used = ""
        threading.Thread(target=self._watch, daemon=True).start()

    def capacity(self) -> int:
        return len(self._ready)

    def run(self, job: Job) -> Any:
        worker = self._acquire()
        try:
            return self._run_on(worker, job)
        finally:
            with self._changed:
                self._busy.discard(worker)
                self._last_used = worker
                self._changed.notify_all()

    def concentrate(self, network: Network) -> None:
        """Nothing to do: each trainer already has all that its worker has."""

    def spread(self) -> None:
        """Nothing to do: each worker has kept its trainer."""

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            # Any worker that this does not reach in time clears up when its lease ends.
            farewell = threading.Thread(target=self._remove_remotes, daemon=True)
            farewell.start()
            farewell.join(timeout=2)

    def _acquire(self) -> str:
        staffed = time.monotonic()
        with self._changed:
            while not (idle := self._ready - self._busy) or self._closed.is_set():
                self._check()
                if self._members and self._members <= set(self._refused):
                    raise NasError(self._refused[min(self._members)])
                if self._members:
                    staffed = time.monotonic()
                elif time.monotonic() - staffed > self._setup.stall_seconds:
                    raise NasError(
                        f"The Dask scheduler has had no worker for {self._setup.stall_seconds:g} s."
                        " Start one, or wait longer with --stall-timeout."
                    )
                self._changed.wait(POLL_SECONDS)
            # The last one used is the likeliest to hold the features that this job needs.
            worker = self._last_used if self._last_used in idle else min(idle)
            self._busy.add(worker)
            return worker

    def _run_on(self, worker: str, job: Job) -> Any:
        try:
            # Scattered, because Dask warns of large graphs and looks inside their dataclasses.
            key, there = f"nas-a3c-{uuid.uuid4().hex}", [worker]
            sent = self._client.scatter([job], workers=there, hash=False, direct=False, timeout=5)
            task = self._client.submit(remote.run, self._token, *sent, workers=there, key=key)
            while worker in self._ready:
                self._check()
                with contextlib.suppress(TimeoutError):
                    return task.result(timeout=POLL_SECONDS)
            task.cancel()
        except NasError:
            self._check()  # Closing takes the trainers away, which is no fault of a job's.
            raise
        except Exception as error:  # Dask has many ways to say that a worker is gone
            log.debug("Dask worker %s: %r", worker, error)
        self._check()
        with self._changed:
            self._ready.discard(worker)
        raise TrainerFault(f"The Dask worker {worker} died or left.")

    def _check(self) -> None:
        if self._closed.is_set():
            raise SearchOver
        if self._lost_scheduler:
            raise NasError("The connection to the Dask scheduler was lost.")

    def _watch(self) -> None:
        while not self._closed.is_set():
            try:
                members = set(self._client.nthreads())
            except Exception:
                self._lost_scheduler = True
                return
            with self._changed:
                joined, self._members = members - self._members, members
                self._ready &= members
            for worker in joined:
                threading.Thread(target=self._keep, args=(worker,), daemon=True).start()
            self._closed.wait(POLL_SECONDS)

    def _keep(self, worker: str) -> None:
        """Supply one worker, and then renew its lease for as long as both sides live."""
        supplied = False
        while worker in self._members and not self._closed.is_set():
            try:
                if not (supplied and self._call(worker, remote.renew)):
                    self._supply(worker)
                    supplied = True
                with self._changed:
                    self._ready.add(worker)
                    self._changed.notify_all()
            except _Unsuitable as reason:
                self._refused[worker] = f"The Dask worker {worker} cannot be used: {reason}"
                self._say(self._refused[worker])
                return
            except Exception as error:
                log.debug("Dask worker %s: %r", worker, error)
            self._closed.wait(RENEW_SECONDS)

    def _supply(self, worker: str) -> None:
        ours = metadata.version("nas-a3c")
        try:
            theirs = self._client.run(metadata.version, "nas-a3c", workers=[worker])[worker]
        except metadata.PackageNotFoundError:
            theirs = "none"
        if theirs != ours:
            raise _Unsuitable(f"its nas-a3c is {theirs}. Install {ours} there, as here.")
        try:
            self._call(worker, remote.establish, LEASE_SECONDS)
            for path in self._setup.data.iterdir():
                with path.open("rb") as file:
                    while chunk := file.read(CHUNK_BYTES):
                        self._call(worker, remote.receive, path.name, chunk)
            self._call(worker, remote.start_trainer, self._setup, self._device)
        except (InputError, OSError) as error:
            # A broken connection is an OSError too, but has no number, and may mend.
            if isinstance(error, InputError) or error.errno:
                raise _Unsuitable(error) from error
            raise

    def _call(self, worker: str, function: Callable, *arguments: Any) -> Any:
        return self._client.run(function, self._token, *arguments, workers=[worker])[worker]

    def _remove_remotes(self) -> None:
        with contextlib.suppress(Exception):
            self._client.run(remote.remove, self._token, on_error="ignore")
