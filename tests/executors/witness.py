import os
import threading
from pathlib import Path


class Witness:
    """A runner that tells what a library would find as it is loaded."""

    def __init__(self, dataset, cache_bytes, tick):
        self._threads = threading.active_count()

    def run(self, job):
        is_null = os.path.samestat(os.fstat(0), Path(os.devnull).stat())
        return {"threads at the start": self._threads, "input is null": is_null}
