import atexit
import os
import sys
import threading
import time
from pathlib import Path

from nas_a3c import InputError


class Witness:
    """A runner that tells what a library would find as it is loaded."""

    def __init__(self, dataset, cache_bytes, tick):
        self._threads = threading.active_count()

    def run(self, job):
        is_null = os.path.samestat(os.fstat(0), Path(os.devnull).stat())
        return {"threads at the start": self._threads, "input is null": is_null}


class Crashing:
    def __init__(self, dataset, cache_bytes, tick):
        atexit.register(time.sleep, 0.5)
        os.closerange(3, 10)
        sys.exit("Its last words.")


class Unusable:
    def __init__(self, dataset, cache_bytes, tick):
        raise InputError("The cause.\nThe fix.")
