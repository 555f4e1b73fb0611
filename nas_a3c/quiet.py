"""Keeping libraries' chatter off the user's terminal, without importing them."""

import io
import logging
import os
import sys
import threading
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import (
    AbstractContextManager,
    ExitStack,
    contextmanager,
    redirect_stderr,
    redirect_stdout,
)
from functools import wraps
from pathlib import Path

STDOUT, STDERR = 1, 2


def process_wide(change: Callable[..., Iterator[None]]) -> Callable[..., AbstractContextManager]:
    """Make a context manager from a generator whose change all threads see. It needs no `finally`.

    The first thread in makes the change, and the last one out undoes it. If each put back what it
    had found, the last could put back another's change for good.
    """
    lock, inside = threading.Lock(), Counter[tuple]()
    undoing = defaultdict[tuple, ExitStack](ExitStack)

    @contextmanager
    @wraps(change)
    def shared(*arguments: object) -> Iterator[None]:
        with lock:
            if not inside[arguments]:
                undoing[arguments].enter_context(contextmanager(change)(*arguments))
            inside[arguments] += 1
        try:
            yield
        finally:
            with lock:
                inside[arguments] -= 1
                if not inside[arguments]:
                    undoing[arguments].close()

    return shared


@process_wide
def silenced(descriptor: int) -> Iterator[None]:
    """Drop what is written to a file descriptor, as by C++ code, which no log setting reaches."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = os.dup(descriptor)
    with Path(os.devnull).open("wb") as sink:
        os.dup2(sink.fileno(), descriptor)
    yield
    os.dup2(saved, descriptor)
    os.close(saved)


@process_wide
def no_warnings() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"):
        yield


@process_wide
def quiet() -> Iterator[None]:
    """Drop prints, warnings and log records too. Exceptions still pass."""
    disabled = logging.root.manager.disable
    with (
        silenced(STDOUT),
        silenced(STDERR),
        # Not into a file: a log handler made meanwhile would keep it after it is closed.
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
        no_warnings(),
    ):
        logging.disable(logging.CRITICAL)
        yield
        logging.disable(disabled)
