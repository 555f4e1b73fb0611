"""`nas-a3c search`, `train` and `resume`."""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nas_a3c.cli import STARTED
from nas_a3c.cli.app import AsJson, Folder
from nas_a3c.cli.options import with_settings
from nas_a3c.errors import InputError, NasError
from nas_a3c.settings import MOVABLE, TRAINING, Settings
from nas_a3c.text import command

if TYPE_CHECKING:
    from nas_a3c.api.run import Run
    from nas_a3c.api.searching import Launch

STOP_SECONDS = 3.5
"""How long an orderly stop may take. A run survives an abrupt one just as well."""

Config = Annotated[
    Path | None, typer.Option(help="A TOML file with any of these settings; flags win.")
]


@with_settings(Settings.model_fields, show_default=True)
def search(config: Config = None, as_json: AsJson = False, **settings: Any) -> None:
    """Search for the best network, train it, and write best.keras and a report."""
    from nas_a3c.api.searching import start_search

    _see_through(lambda launch: start_search(settings, config, launch), as_json)


@with_settings(TRAINING)
def train(
    design: Annotated[
        str, typer.Argument(metavar="DESIGN", help="A design in its one-line form, or a run.")
    ],
    trial: Annotated[
        int | None, typer.Option(help="That run's trial, in place of its best.")
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Train one given design, with no search, into an ordinary run folder."""
    from nas_a3c.api.training import start_training

    _see_through(lambda launch: start_training(design, trial, settings, config, launch), as_json)


@with_settings(MOVABLE)
def resume(
    folder: Folder = None,
    time: Annotated[str | None, typer.Option(help="Time to add, such as 10m.")] = None,
    trials: Annotated[int | None, typer.Option(help="Trials to add.")] = None,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Go on with a run that was stopped, or give a finished one more."""
    from nas_a3c.api.searching import resume_search

    _see_through(lambda launch: resume_search(folder, time, trials, settings, launch), as_json)


def _see_through(work: Callable[["Launch"], "Run"], as_json: bool) -> None:
    from rich.console import Console

    from nas_a3c.api.searching import Launch
    from nas_a3c.evaluator.hardware import confine_this_process
    from nas_a3c.report.summary import summarise
    from nas_a3c.report.terminal import print_result

    confine_this_process()
    launch = Launch(started=STARTED)
    stop = _Stop(launch)
    try:
        run = work(launch)
    except BaseException as error:
        # An interrupt may come out of a library's import as any kind of error.
        if stop.asked:
            stop.leave()
        if isinstance(error, NasError) and not isinstance(error, InputError) and launch.folder:
            raise NasError(f"{error} {_how_to_go_on(launch)}") from error
        raise
    summary = summarise(run.folder)
    if as_json:
        print(json.dumps(summary.to_json(), indent=2))
    else:
        print_result(summary, Console())


class _Stop:
    """Handles Ctrl-C and SIGTERM: unwinds if that is quick, and exits in any case."""

    def __init__(self, launch: "Launch") -> None:
        self.asked = False
        self._launch = launch
        self._stderr = os.dup(2)  # which is silenced while TensorFlow is imported
        self._leaving = threading.Lock()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    def leave(self) -> None:
        with self._leaving:
            show_cursor = "\x1b[?25h" if os.isatty(self._stderr) else ""
            message = f"{show_cursor}Stopped. {_how_to_go_on(self._launch)}\n"
            os.write(self._stderr, message.encode(sys.stderr.encoding, "backslashreplace"))
            os._exit(130)

    def _on_signal(self, *_: object) -> None:
        if not self.asked:
            self.asked = True
            threading.Timer(STOP_SECONDS, self.leave).start()
            raise KeyboardInterrupt


def _how_to_go_on(launch: "Launch") -> str:
    if launch.folder is None:
        return "The search had not begun."
    return f"Go on with: {command('resume', launch.folder.path)}"
