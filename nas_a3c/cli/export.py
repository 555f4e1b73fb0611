"""`nas-a3c export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nas_a3c.api.evaluating import OPTIONS
from nas_a3c.cli.options import with_settings
from nas_a3c.cli.predict import Card
from nas_a3c.errors import InputError
from nas_a3c.settings import MODEL_SUFFIXES, flag

FORMATS = (
    "Ends in .keras, .onnx, .tflite, .h (a C header), .py (Keras code) or .db (an Optuna study); "
    "with no ending, a SavedModel folder."
)


@with_settings([name for name in OPTIONS if name != "force"])
def export(
    output: Annotated[Path, typer.Option(help=FORMATS)],
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[DIR]",
            help="A run's folder, by default the latest under runs/, or a .keras file.",
        ),
    ] = None,
    trial: Annotated[int | None, typer.Option(help="This trial in place of the best.")] = None,
    train: Annotated[
        str | None, typer.Option(help="First train it further for this long, such as 5m.")
    ] = None,
    quantize: Annotated[str | None, typer.Option(help="int8, for a .tflite file.")] = None,
    io: Annotated[
        str | None, typer.Option(help="float, or int8 for a file that takes and gives integers.")
    ] = None,
    dataset: Annotated[
        str | None,
        typer.Option(help="Data to check a .keras file on, or where a run's is now, for --train."),
    ] = None,
    card: Card = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace any file, and accept a loss of accuracy.")
    ] = False,
    **options: Any,
) -> None:
    """Write a model to a file, load it back and check it."""
    from nas_a3c.api.exporting import export as write
    from nas_a3c.api.exporting_files import export_file
    from nas_a3c.display import Display
    from nas_a3c.evaluator.hardware import confine_this_process
    from nas_a3c.store import RunFolder

    confine_this_process()
    output, display = output.expanduser(), Display()
    options = {name: value for name, value in options.items() if value is not None}
    if source and source.suffix.lower() in MODEL_SUFFIXES:
        if trial is not None or train:
            raise InputError("--trial and --train are for a run, and this is a file.")
        reading = options | {"dataset": dataset, "force": force}
        lines = export_file(source.expanduser(), output, display, card, reading, quantize, io)
    elif card or options:
        given = flag(next(iter(options), "card"))
        raise InputError(f"{given} is for exporting a .keras file, and not a run.")
    else:
        run = RunFolder.find(source)
        lines = write(run, output, display, trial, train, quantize, io, dataset, force)
    print("\n".join(lines))
