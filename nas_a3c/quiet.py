"""Keeping libraries' chatter off the user's terminal, without importing them."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

STDOUT, STDERR = 1, 2


@contextmanager
def silenced(descriptor: int) -> Iterator[None]:
    """Drop what is written to a file descriptor, as by C++ code, which no log setting reaches."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = os.dup(descriptor)
    try:
        with Path(os.devnull).open("wb") as sink:
            os.dup2(sink.fileno(), descriptor)
            yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)


@contextmanager
def quiet() -> Iterator[None]:
    """Drop prints, warnings and log records too. Exceptions still pass."""
    disabled = logging.root.manager.disable
    with (
        silenced(STDOUT),
        silenced(STDERR),
        # Not into a file: a log handler made meanwhile would keep it after it is closed.
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        logging.disable(logging.CRITICAL)
        try:
            yield
        finally:
            logging.disable(disabled)
