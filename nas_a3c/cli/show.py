"""`nas-a3c show` and `report`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from nas_a3c.cli.app import AsJson, Folder
from nas_a3c.errors import InputError
from nas_a3c.text import printable

DEFAULT_ROWS = 20


def show(
    folder: Folder = None,
    trial: Annotated[
        int | None, typer.Option(metavar="ID", help="One trial: its layers and its trainings.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            help=f"Rows to print, 0 for all. Default: {DEFAULT_ROWS}; all with --csv, --episodes.",
        ),
    ] = None,
    episodes: Annotated[
        bool, typer.Option("--episodes", help="Each decision of the controller.")
    ] = False,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the rows as CSV.")] = False,
) -> None:
    """Print a run's best network and its leaderboard, also while it searches."""
    if as_json and as_csv:
        raise InputError("--json and --csv cannot be used together. Choose one.")

    from rich.console import Console

    from nas_a3c.report.listing import read_listing, write_csv
    from nas_a3c.report.terminal import print_decisions, print_listing
    from nas_a3c.store import RunFolder, Store, schema

    # In a pipe, each row stays on one line, for grep.
    console = Console(width=None if sys.stdout.isatty() else 1000)
    if episodes:
        if trial is not None:
            raise InputError("--episodes and --trial cannot be used together. Choose one.")
        with Store.open(RunFolder.find(folder).database) as store:
            rows = store.decisions()[: limit or None]
        if as_json:
            print(json.dumps({"decisions": rows}, indent=2))
        elif as_csv:
            write_csv(schema.decisions.c.keys(), rows, sys.stdout)
        else:
            print_decisions(rows, console)
        return
    if limit is None and not as_csv:
        limit = DEFAULT_ROWS
    listing = read_listing(RunFolder.find(folder), limit=limit or None, trial_id=trial)
    if as_json:
        print(json.dumps(listing.to_json(), indent=2))
    elif as_csv:
        listing.write_csv(sys.stdout)
    else:
        print_listing(listing, console)


def report(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[DIR]...",
            help="A run's folder, by default the latest under runs/. Several are compared.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The page to write. By default, the run's report.html."),
    ] = None,
) -> None:
    """Write a run's report, or a comparison of runs, as one HTML page that works offline."""
    from nas_a3c.store import RunFolder

    output = output.expanduser() if output else None
    if folders and len(folders) > 1:
        if output is None:
            raise InputError("A comparison needs a file to go in. Add --output comparison.html.")
        from nas_a3c.report.comparison import write_comparison

        written = write_comparison(folders, output)
    else:
        from nas_a3c.report.page import write_report

        written = write_report(RunFolder.find(folders[0] if folders else None).path, output)
    print(printable(written))
