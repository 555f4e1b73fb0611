"""`nas-a3c export`."""

from pathlib import Path
from typing import Annotated

import typer

from nas_a3c.cli.search import Folder

FORMATS = (
    "Ends in .keras, .onnx, .tflite, .h (a C header), .py (Keras code) or .db (an Optuna study); "
    "with no ending, a SavedModel folder."
)


def export(
    output: Annotated[Path, typer.Option(help=FORMATS)],
    folder: Folder = None,
    trial: Annotated[int | None, typer.Option(help="This trial in place of the best.")] = None,
    train: Annotated[
        str | None, typer.Option(help="First train it further for this long, such as 5m.")
    ] = None,
    quantize: Annotated[str | None, typer.Option(help="int8, for a .tflite file.")] = None,
    io: Annotated[
        str | None, typer.Option(help="float, or int8 for a file that takes and gives integers.")
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(help="Where the run's data is now, for --train.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace any file, and accept a loss of accuracy.")
    ] = False,
) -> None:
    """Write a model to a file, load it back and check it."""
    from nas_a3c.api.exporting import export as write
    from nas_a3c.display import Display
    from nas_a3c.evaluator.hardware import confine_this_process
    from nas_a3c.store import RunFolder

    confine_this_process()
    run, output = RunFolder.find(folder), output.expanduser()
    for line in write(run, output, Display(), trial, train, quantize, io, dataset, force):
        print(line)
