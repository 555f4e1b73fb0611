"""Writing to a file that the user named, without harm to any run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nas_a3c.errors import InputError
from nas_a3c.files import atomic
from nas_a3c.store import RunFolder
from nas_a3c.store.disk import writing


def check_page(output: Path, run: RunFolder | None = None) -> None:
    """Refuse a place that a page must not go. Only `run` may have its report replaced."""
    if output.suffix.lower() not in (".html", ".htm") or output.is_dir():
        raise InputError(f"{output} cannot hold the page. Give a file name that ends in .html.")
    owner = RunFolder(output.parent.resolve())
    is_a_report = output.name.lower() == owner.report.name and owner.database.exists()
    if is_a_report and not (run and run.path.samefile(owner.path)):
        raise InputError(f"{output} is the report of the run in that folder. Choose another name.")


@contextmanager
def new_file(output: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `output` if the block succeeds."""
    if blocker := next((parent for parent in output.parents if parent.is_file()), None):
        raise InputError(f"Cannot write {output}: {blocker} is a file. Choose another folder.")
    with writing(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        with atomic(output) as partial:
            yield partial
