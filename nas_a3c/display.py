"""Progress on standard error: one live view on a terminal, and plain lines anywhere else."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest

from rich.console import Console
from rich.live import Live
from rich.progress import Progress
from rich.text import Text

from nas_a3c import text
from nas_a3c.records import Phase

log = logging.getLogger(__name__)

SILENT_SECONDS = 60.0
"""Outside a terminal, the counts are printed after this long with no new best."""
CELL, BAR, MOST_FRONT = 40, 8, 6
"""The view's lists are in columns of this many characters, with bars of so many."""
FEW_LAYERS = 8
"""So many layers stay in one column, if they fit."""
_PHASES = {"startup": "Starting", "search": "Searching", "final": "Finals"}


@dataclass(frozen=True)
class Scored:
    trial: int
    score: float
    params: int
    flops: int
    stage: str
    """How far the trial had come, and what it was scored on."""

    def __str__(self) -> str:
        size = f"{text.compact(self.params)} weights, {text.compact(self.flops)} FLOPs"
        return f"trial {self.trial}, {text.percent(self.score)} ({self.stage}), {size}"


@dataclass(frozen=True)
class Layer:
    """One step of the episode in play. Only a carved layer has a width, out of its parent's."""

    name: str
    reward: float | None = None
    """A step has a reward only if it was scored."""
    width: int = 0
    whole: int = 0


@dataclass(frozen=True)
class Status:
    phase: Phase
    spent: float
    limit: float | None
    trained: int
    memo_hits: int
    failed: int
    best: Scored | None = None
    front: Sequence[Scored] = ()
    """The trials that none beats for fewer FLOPs, cheapest first."""
    episode: int = 0
    layers: Sequence[Layer] = ()
    step: int = 0
    """The number of `layers` that the episode has decided."""

    def __str__(self) -> str:
        parts = [
            f"{text.format_seconds(self.limit - self.spent)} left"
            if self.limit
            else f"{text.format_seconds(self.spent)} spent",
            f"{self.trained} trained",
            f"{self.memo_hits} memo hits",
        ]
        if self.failed:
            parts.append(f"{self.failed} failed")
        return f"{_PHASES[self.phase]}: {', '.join(parts)}"


class Display:
    def __init__(self, console: Console | None = None, *, quiet: bool = False) -> None:
        self._console = console or Console(stderr=True, quiet=quiet, force_jupyter=False)
        self._live: Live | None = None
        self._last_line, self._shown = 0.0, Text()

    @property
    def is_live(self) -> bool:
        return self._live is not None

    def say(self, line: str) -> None:
        log.info("%s", line)
        self._console.print(Text(text.printable(line)), soft_wrap=True)

    @contextmanager
    def loading(self) -> Iterator[Callable[[int, int], None]]:
        hidden = not self._console.is_terminal
        with Progress(console=self._console, transient=True, disable=hidden) as bar:
            task = bar.add_task("Reading the data", total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total or None)

    @contextmanager
    def live(self) -> Iterator[None]:
        if not self._console.is_interactive:
            yield
            return
        live = Live(
            console=self._console, transient=True, auto_refresh=False, redirect_stdout=False
        )
        try:
            with live as self._live:
                yield
        finally:
            self._live = None

    def new_best(self, best: Scored, spent: float) -> None:
        if not self._live:
            self._last_line = spent
            self.say(f"New best at {text.format_seconds(spent)}: {best}")

    def update(self, status: Status) -> None:
        if not self._live:
            if status.spent - self._last_line >= SILENT_SECONDS:
                self._last_line = status.spent
                self.say(str(status))
            return
        view = drawn(status, *self._console.size, self._console.options.ascii_only)
        if view != self._shown:
            self._shown = view
            self._live.update(view, refresh=True)


def drawn(status: Status, width: int, height: int, is_ascii: bool = False) -> Text:
    """Draw the live view, to fit a terminal of this size."""
    full, empty = "#." if is_ascii else "█░"

    def bar(share: float, length: int = BAR) -> Text:
        filled = math.ceil(length * min(1.0, max(0.0, share)))
        return Text.assemble((full * filled, "blue"), (empty * (length - filled), "dim"))

    def layer(number: int, each: Layer) -> Text:
        cell = Text(f"{'>' if number == status.step else ' '}{number + 1:>2} ")
        room = 13 if each.whole else columns_width - 12
        cell.append(f"{text.shorten(text.printable(each.name), room):<{room}}")
        if each.whole:
            cell += Text.assemble(f"{each.width:>4} ", bar(each.width / each.whole))
        if each.reward is not None:
            cell.append(f"{text.points(each.reward):>6}", "green" if each.reward > 0 else "red")
        return cell

    def point(each: Scored) -> Text:
        low, high = status.front[0].score, status.front[-1].score
        share = (each.score - low) / (high - low) if high > low else 1.0
        figures = f" {text.compact(each.flops):>6} {text.percent(each.score):>6} "
        return Text.assemble(figures, bar(0.1 + 0.9 * share), (f" trial {each.trial}", "dim"))

    is_carving = any(each.whole for each in status.layers)
    columns = max(1, width // CELL)
    columns_width = CELL if is_carving else width
    time = bar(status.spent / status.limit, 20) if status.limit else ""
    top = [Text.assemble((f"{status}  ", "bold"), time)]
    if status.best:
        top.append(Text(f"Best: {status.best}"))
    bottom = []
    if front := _spread(status.front, MOST_FRONT):
        bottom = [Text(), Text(f"Front: FLOPs and score ({front[0].stage})", "bold")]
        bottom += _in_columns([point(each) for each in front], columns)
    middle, across = [], columns if is_carving else 1
    if status.layers and (room := across * (height - len(top) - len(bottom) - 3)) > 0:
        first = max(0, min(status.step - room // 2, len(status.layers) - room))
        cells = [layer(n, each) for n, each in enumerate(status.layers)][first : first + room]
        title = "width out of the parent's" if is_carving else "decisions"
        middle = [Text(), Text(f"Episode {status.episode}: {title}, and reward in points", "bold")]
        middle += _in_columns(cells, across if len(cells) > min(FEW_LAYERS, room // across) else 1)
    return Text("\n", no_wrap=True, overflow="crop").join([*top, *middle, *bottom])


def _spread(front: Sequence[Scored], most: int) -> list[Scored]:
    """Keep both ends of a long front, and trials at even steps between."""
    places = {round(n * (len(front) - 1) / (most - 1)) for n in range(most)} if front else ()
    return [front[place] for place in sorted(places)]


def _in_columns(cells: Sequence[Text], columns: int) -> list[Text]:
    rows = math.ceil(len(cells) / columns)
    parts = [cells[start : start + rows] for start in range(0, len(cells), rows)]
    return [
        Text().join(cell + " " * (CELL - len(cell)) for cell in row)
        for row in zip_longest(*parts, fillvalue=Text())
    ]
