"""What goes on beside a run: its log file, the saving of its clock, and its progress display."""

import itertools
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nas_a3c.errors import NasError
from nas_a3c.quiet import process_wide
from nas_a3c.run.session import Session
from nas_a3c.run.standings import Standings
from nas_a3c.store import disk

_LOGGER = logging.getLogger("nas_a3c")

BEAT_SECONDS = 2.0
"""The most of its budget that a killed run forgets having spent."""
FRAMES = 4
"""A live view is drawn this many times in each beat."""


@contextmanager
def monitored(session: Session) -> Iterator[None]:
    stopped, display, standings = threading.Event(), session.display, Standings(session)

    def beat() -> None:
        # A full disk is for the search itself to run into and report.
        with suppress(NasError):
            session.store.save_progress(session.clock.read())
            for best, spent in standings.refresh():
                display.new_best(best, spent)
            display.update(standings.status())

    def keep_beating() -> None:
        frames = FRAMES if display.is_live else 1
        for frame in itertools.count(1):
            if stopped.wait(BEAT_SECONDS / frames):
                return
            if frame % frames:
                display.update(standings.status())
            else:
                beat()

    thread = threading.Thread(target=keep_beating, daemon=True)
    with _logging_to(session.folder.log), display.live():
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()
            with suppress(NasError):
                session.store.drop_running()
            beat()


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """A log that cannot be written is no reason for a traceback."""


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    with disk.writing(path):
        handler = _LogFile(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(threadName)s %(message)s"))
    with _verbose():
        _LOGGER.addHandler(handler)
        try:
            yield
        except BaseException:
            _LOGGER.exception("The run stopped.")
            raise
        finally:
            _LOGGER.removeHandler(handler)
            with suppress(OSError):
                handler.close()


@process_wide
def _verbose() -> Iterator[None]:
    level, propagate = _LOGGER.level, _LOGGER.propagate
    _LOGGER.setLevel(logging.DEBUG)
    _LOGGER.propagate = False
    yield
    _LOGGER.setLevel(level)
    _LOGGER.propagate = propagate
