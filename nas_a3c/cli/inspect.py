"""`nas-a3c inspect`: say how a data set is understood, without searching."""

import csv
import json
import sys
from typing import Annotated, Any

import typer

from nas_a3c.cli.options import with_settings
from nas_a3c.datasets.settings import DataSettings
from nas_a3c.errors import InputError
from nas_a3c.settings import make_settings
from nas_a3c.text import printable, spreadsheet_cell

SIDE = 48
"""Pictures are shown at about this side, which a search of 10 minutes on two cores chooses."""


@with_settings(DataSettings.model_fields)
def inspect(
    source: Annotated[
        str, typer.Argument(metavar="DATASET", help="Whatever search takes as --dataset.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    as_list: Annotated[
        bool, typer.Option("--list", help="Print each input's file, label and split as CSV.")
    ] = False,
    **options: Any,
) -> None:
    """Show how data is understood: its classes, its splits, and what is left out."""
    if as_json and as_list:
        raise InputError("--json and --list cannot be used together. Choose one.")

    from nas_a3c import datasets
    from nas_a3c.cli.predict import progress_bar
    from nas_a3c.datasets.summary import account, members

    settings = make_settings(options | {"dataset": source})
    with progress_bar("Reading the data") as progress:
        dataset = datasets.load(source, settings, default_side=lambda _: SIDE, progress=progress)
    if as_json:
        print(json.dumps(account(dataset), indent=2))
        return
    if as_list:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(["file", "label", "split"])
        writer.writerows(map(spreadsheet_cell, row) for row in members(dataset))
    for line in datasets.describe(dataset):
        print(printable(line), file=sys.stderr if as_list else sys.stdout)
