"""Stand-ins for trainer processes."""

import os
import signal
import threading
import time

from nas_a3c.errors import SearchOver


class InProcess:
    """An executor that really trains, one job at a time, in the test's own process."""

    before = None
    """A test may set a function here, which sees each job first and may raise or answer."""

    def __init__(self, dataset):
        from nas_a3c.evaluator.runner import JobRunner

        self._runner = JobRunner(dataset, 10**8, lambda: None)
        self._lock = threading.Lock()
        self._closed = False
        self.jobs = []

    def capacity(self):
        return 1

    def run(self, job):
        with self._lock:
            if self._closed:
                raise SearchOver
            answer = InProcess.before and InProcess.before(job)
            self.jobs.append(job)
            return answer or self._runner.run(job)

    def concentrate(self, network=None):
        pass

    spread = concentrate

    def close(self):
        self._closed = True


class Puppet:
    """A runner for a real trainer process, which does as its jobs say and needs no Keras."""

    def __init__(self, dataset, cache_bytes, tick):
        self._dataset, self._tick = dataset, tick

    def run(self, job):
        action, argument = job
        if action == "die":
            os.kill(os.getpid(), signal.SIGTERM)
        if action == "raise":
            raise ValueError(argument)
        if action == "variable":
            return os.environ.get(argument)
        if action == "hang":
            time.sleep(600)
        if action == "work":
            end = time.monotonic() + argument
            while time.monotonic() < end:
                self._tick()
                time.sleep(0.02)
        while action == "await" and not argument.exists():
            self._tick()
            time.sleep(0.02)
        print("noise on standard output")
        return {
            "pid": os.getpid(),
            "argument": argument,
            "folder": str(self._dataset.folder),
            "pixels": int(self._dataset.train.images.sum()),
            "threads": os.environ["TF_NUM_INTRAOP_THREADS"],
        }
