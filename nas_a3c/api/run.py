"""A run's results, and what can be made from them."""

import html
import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nas_a3c.store import LeaderboardRow, RunFolder, Store

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras
    from nas_a3c.inference.labelling import Labelling


class Run:
    """A view of a run folder. It reads the folder anew each time, so it works during a search."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._folder = RunFolder.find(None if folder is None else Path(folder))

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def _repr_html_(self) -> str:
        """Show a notebook the search's closing message."""
        from rich.console import Console

        from nas_a3c.report.summary import summarise
        from nas_a3c.report.terminal import print_result

        text = io.StringIO()
        console = Console(file=text, width=100, color_system=None, force_jupyter=False)
        print_result(summarise(self.folder), console)
        return f'<pre style="white-space: pre-wrap">{html.escape(text.getvalue())}</pre>'

    @property
    def folder(self) -> Path:
        return self._folder.path

    @property
    def trials(self) -> list[LeaderboardRow]:
        """The run's trials, best first, as rows of the `leaderboard` view."""
        with Store.open(self._folder.database) as store:
            return store.leaderboard()

    def summary(self) -> dict[str, Any]:
        """Return what `nas-a3c search --json` prints."""
        from nas_a3c.report.summary import summarise

        return summarise(self.folder).to_json()

    def best_model(self) -> "keras.Model":
        """Load the best Keras model so far. It takes raw inputs, and scales them itself."""
        from nas_a3c.api.exporting import choose

        return choose(self._folder, trial=None).model()

    def predict(self, inputs: Any, *, force: bool = False) -> "Labelling":
        """Label an array like those that the run was given, or the files at one or more paths.

        `force` labels inputs on another scale than the training ones, which are otherwise refused.
        """
        from nas_a3c.api.exporting import choose
        from nas_a3c.datasets.in_memory import as_array, require_columns_of
        from nas_a3c.inference.labelling import label_array, label_files

        model = choose(self._folder, trial=None).runnable()
        paths = inputs if isinstance(inputs, list | tuple) else [inputs]
        if all(isinstance(each, str | os.PathLike) for each in paths):
            return label_files(model, [Path(each).expanduser() for each in paths], force=force)
        require_columns_of(model.card.inputs, inputs)
        return label_array(model, as_array(inputs), force)

    def report(self, output: str | os.PathLike[str] | None = None) -> Path:
        """Write the report, by default as `report.html` in the run folder."""
        from nas_a3c.report.page import write_report

        return write_report(self.folder, None if output is None else Path(output).expanduser())

    def export(
        self,
        output: str | os.PathLike[str],
        *,
        trial: int | None = None,
        train: str | float | None = None,
        quantize: str | None = None,
        io: str | None = None,
        dataset: Any = None,
        group: Any = None,
        validation: Any = None,
        test: Any = None,
        force: bool = False,
        quiet: bool = False,
    ) -> Path:
        """Write the best model, or a trial's, in the format that the name's ending stands for.

        `train`, such as "5m", trains it further first, on the run's data; `dataset` gives that
        data again if it has moved or was arrays, with any `group`, `validation` and `test` arrays.
        `force` writes it even over a file that is no earlier export, into another run, or with far
        less accuracy than its source.
        """
        from nas_a3c.api.exporting import export
        from nas_a3c.datasets.in_memory import gather
        from nas_a3c.display import Display

        dataset, _ = gather(dataset, {"group": group, "validation": validation, "test": test})
        display, path = Display(quiet=quiet), Path(output).expanduser()
        for line in export(self._folder, path, display, trial, train, quantize, io, dataset, force):
            display.say(line)
        return path


def load_run(folder: str | os.PathLike[str] | None = None) -> Run:
    """Open an existing run, by default the latest under `runs/`."""
    return Run(folder)
