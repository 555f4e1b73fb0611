"""What goes on beside a run: its log file, the saving of its clock, and its progress display."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nas_a3c.display import Status
from nas_a3c.errors import NasError
from nas_a3c.quiet import process_wide
from nas_a3c.run.session import Session
from nas_a3c.store import disk

_LOGGER = logging.getLogger("nas_a3c")

BEAT_SECONDS = 2.0
"""The most of its budget that a killed run forgets having spent."""


@contextmanager
def monitored(session: Session) -> Iterator[None]:
    stopped = threading.Event()

    def beat() -> None:
        # A full disk is for the search itself to run into and report.
        with suppress(NasError):
            session.store.save_progress(session.clock.read())
            session.display.update(_status(session))

    def keep_beating() -> None:
        while not stopped.wait(BEAT_SECONDS):
            beat()

    thread = threading.Thread(target=keep_beating, daemon=True)
    with _logging_to(session.folder.log), session.display.live():
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()
            with suppress(NasError):
                session.store.drop_running()
            beat()


def _status(session: Session) -> Status:
    limit, counts = session.journal.round.seconds, session.store.trial_counts()
    best = session.store.highest_evaluation()
    return Status(
        phase=session.clock.phase,
        spent=session.clock.spent,
        limit=limit,
        trained=counts.trained,
        memo_hits=counts.cached,
        failed=counts.failed,
        best_score=best.score if best else None,
        best_architecture=best.architecture if best else "",
    )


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
