"""Writing to a file that the user named, without harm to any run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nas_a3c.errors import InputError
from nas_a3c.files import atomic, clear_partials
from nas_a3c.store import RunFolder
from nas_a3c.store.disk import writing


def check_outside_runs(output: Path, own: RunFolder) -> None:
    """Refuse an export's place in another run's folder, or among its own run's files."""
    path, own = output.resolve(), RunFolder(own.path.resolve())
    run = next((run for run in map(RunFolder, path.parents) if run.database.is_file()), None)
    if run is None:
        return
    if path == own.model:
        raise InputError(f"{output} is the run's own model. Choose another --output.")
    # A run's folder may be a whole project's, with further runs in it.
    is_foreign = not own.path.is_relative_to(run.path)
    if is_foreign or path in (run.model, run.parent) or path.is_relative_to(run.weights):
        raise InputError(
            f"{output} belongs to the run in {run.path}. Choose another --output, or add --force."
        )


def check_page(output: Path, run: RunFolder | None = None) -> None:
    """A page replaces only an earlier one, and none in the folder of a run other than `run`."""
    if output.suffix.lower() not in (".html", ".htm") or output.is_dir():
        raise InputError(f"{output} cannot hold the page. Give a file name that ends in .html.")
    owner = RunFolder(output.parent.resolve())
    is_a_report = output.name.lower() == owner.report.name
    if owner.database.exists() and (is_a_report or output.exists()):
        if not (run and run.path.samefile(owner.path)):
            raise InputError(f"{output} is a report of the run in that folder. Choose another.")
        if is_a_report:
            return
    with writing(output):
        earlier = output.read_bytes() if output.is_file() else b""
    if earlier and "\N{MIDDLE DOT} nas-a3c</title>".encode() not in earlier:
        raise InputError(f"{output} exists, and is no report. Remove it, or choose another name.")


@contextmanager
def new_file(output: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `output` if the block succeeds."""
    if blocker := next((parent for parent in output.parents if parent.is_file()), None):
        raise InputError(f"Cannot write {output}: {blocker} is a file. Choose another folder.")
    with writing(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        with atomic(output) as partial:
            yield partial
    clear_partials(output.parent)
