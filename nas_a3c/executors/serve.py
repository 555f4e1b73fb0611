"""A trainer process's main program: jobs come on standard input, answers go to standard output."""

import ctypes
import gc
import os
import pickle
import pkgutil
import queue
import sys
import threading
import time
import traceback
from typing import Any, BinaryIO

from nas_a3c.datasets import Dataset
from nas_a3c.errors import InputError

TIDY_SECONDS = 3.0
"""Memory is given back this seldom, as a quick job would spend its time faulting it in again."""
TICK_SECONDS = 0.5


def main() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # On Windows, loading SciPy hangs while a thread waits on standard input.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever a library prints must not land among the answers
    last_tick = 0.0

    def send(kind: str, content: Any = None) -> None:
        pickle.dump((kind, content), answers)
        answers.flush()

    def tick() -> None:
        nonlocal last_tick
        if time.monotonic() - last_tick > TICK_SECONDS:
            last_tick = time.monotonic()
            send("tick")

    try:
        runner_class = pkgutil.resolve_name(sys.argv[1])  # The data may still be loading.
        setup = pickle.load(requests)
        runner = runner_class(Dataset.open(setup.data), setup.cache_bytes, tick)
    except InputError as error:
        send("unusable", str(error))
        return
    inbox: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    gc.freeze()  # Each full collection would walk through all that TensorFlow has imported.
    tidied = time.monotonic()
    while True:
        job = inbox.get()
        try:
            send("result", runner.run(job))
        except Exception as error:
            traceback.print_exc()
            send("error", f"{type(error).__name__}: {error}")
        if time.monotonic() - tidied > TIDY_SECONDS:
            _return_free_memory()
            tidied = time.monotonic()


def _listen(requests: BinaryIO, inbox: queue.Queue[Any]) -> None:
    """Queue each job, and end this process when the pipe closes, however the coordinator ended."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    except EOFError:
        pass
    except Exception:
        traceback.print_exc()  # This fails too if the coordinator is gone, as it reads the output.
    finally:
        os._exit(0)


def _return_free_memory() -> None:
    """Make glibc release the pages that children of ever-changing shapes leave scattered."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


if __name__ == "__main__":
    main()
