"""`nas-a3c predict`: label inputs with a model file."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from nas_a3c.errors import InputError
from nas_a3c.text import printable, spreadsheet_cell

Card = Annotated[
    Path | None,
    typer.Option(help="A run or model file whose card to use, for a model that has lost its own."),
]


def predict(
    model: Annotated[Path, typer.Argument(help="A .keras, .onnx or .tflite file from nas-a3c.")],
    paths: Annotated[
        list[Path],
        # Typer's own check would refuse the whole command for one unreadable file.
        typer.Argument(
            help="Images, sounds, logs, .npy or .npz files, or folders to look through.",
            readable=False,
        ),
    ],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a list with every class's probability.")
    ] = False,
    explain: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write each input there, with its evidence marked."),
    ] = None,
    card: Card = None,
    force: Annotated[
        bool, typer.Option("--force", help="Label inputs that are on another scale, too.")
    ] = False,
) -> None:
    """Prints each input's file, label and probability, and a window's start and end."""
    from nas_a3c.export.predict import predict as label_paths

    if card:
        from nas_a3c.api.evaluating import card_file

        card = card_file(card)
    with progress_bar("Labelling") as progress:
        result = label_paths(model, paths, progress, card=card, explain=explain, force=force)

    if as_json:
        print(json.dumps([each.to_json() for each in result.labelled], indent=2))
    else:
        for each in result.labelled:
            span = () if each.start is None else (each.start, each.end)
            print(*map(spreadsheet_cell, (str(each.file), *each.cells)), *span, sep="\t")
    for skipped in result.skipped:
        print(printable(f"Skipped {skipped.path}: {skipped.reason}."), file=sys.stderr)
    if result.skipped:
        raise InputError(
            f"Labelled {len(result.labelled):,} and skipped {len(result.skipped):,}, named above."
        )


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Show progress on standard error, if that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, auto_refresh=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)
