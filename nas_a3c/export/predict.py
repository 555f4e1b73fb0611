"""Labelling files with a model file alone."""

from collections.abc import Callable, Iterable
from pathlib import Path

from nas_a3c.export.runtimes import open_model
from nas_a3c.inference.labelling import Labelling, label_files


def predict(
    model_path: str | Path,
    paths: str | Path | Iterable[str | Path],
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    card: str | Path | None = None,
    explain: str | Path | None = None,
    force: bool = False,
) -> Labelling:
    """Label images and the rows of arrays, in order. Folders are searched for the model's kind.

    A path that cannot be read is returned as skipped, and costs none of the others.
    `card` is another model file, whose card to use. `explain` is a folder for heat maps.
    `force` labels inputs that are on another scale than the model's, which are otherwise refused.
    """
    model = open_model(Path(model_path), Path(card) if card else None)
    return label_files(model, paths, on_progress, Path(explain) if explain else None, force)
