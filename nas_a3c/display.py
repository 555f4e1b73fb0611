"""Progress on standard error: one live display on a terminal, and plain lines anywhere else."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console, Group
from rich.live import Live
from rich.progress import Progress
from rich.progress_bar import ProgressBar
from rich.text import Text

from nas_a3c.records import Phase
from nas_a3c.text import format_seconds, printable

log = logging.getLogger(__name__)

LINE_SECONDS = 15.0
_PHASES = {"startup": "Starting", "search": "Searching", "final": "Finals"}


@dataclass(frozen=True)
class Status:
    phase: Phase
    spent: float
    limit: float | None
    trained: int
    memo_hits: int
    failed: int
    best_score: float | None
    best_architecture: str

    def __str__(self) -> str:
        parts = [
            f"{format_seconds(self.limit - self.spent)} left"
            if self.limit
            else f"{format_seconds(self.spent)} spent",
            f"{self.trained} trained",
            f"{self.memo_hits} memo hits",
        ]
        if self.failed:
            parts.append(f"{self.failed} failed")
        if self.best_score is not None:
            parts.append(f"best {self.best_score:.1%}")
        return f"{_PHASES[self.phase]}: {', '.join(parts)}"


class Display:
    def __init__(self, console: Console | None = None, *, quiet: bool = False) -> None:
        self._console = console or Console(stderr=True, quiet=quiet, force_jupyter=False)
        self._live: Live | None = None
        self._last_line = 0.0

    def say(self, line: str) -> None:
        log.info("%s", line)
        self._console.print(Text(printable(line)), soft_wrap=True)

    @contextmanager
    def loading(self) -> Iterator[Callable[[int, int], None]]:
        hidden = not self._console.is_terminal
        with Progress(console=self._console, transient=True, disable=hidden) as bar:
            task = bar.add_task("Reading the data", total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total or None)

    @contextmanager
    def live(self) -> Iterator[None]:
        if not self._console.is_terminal:
            yield
            return
        live = Live(
            console=self._console, transient=True, auto_refresh=False, redirect_stdout=False
        )
        with live as self._live:
            yield
        self._live = None

    def update(self, status: Status) -> None:
        if self._live:
            bar = [ProgressBar(status.limit, status.spent, width=50)] if status.limit else []
            best = Text(status.best_architecture, "dim", no_wrap=True, overflow="ellipsis")
            self._live.update(Group(Text(str(status)), best, *bar), refresh=True)
        elif status.spent - self._last_line >= LINE_SECONDS:
            self._last_line = status.spent
            self.say(str(status))
