"""`nas-a3c replay`: a strategy's regret on a table of published results."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from nas_a3c.cli.app import AsJson
from nas_a3c.cli.options import with_settings
from nas_a3c.settings import make_settings


@with_settings(("strategy", "actions", "policy", "update", "guide"), show_default=True)
def replay(
    table: Annotated[
        Path, typer.Argument(help="A CSV file with columns layer_0, ... and accuracy_1, ...")
    ],
    trials: Annotated[int, typer.Option(min=1, help="Distinct architectures per seed.")] = 50,
    seeds: Annotated[int, typer.Option(min=1, help="Searches to average over.")] = 20,
    seed: Annotated[int, typer.Option(min=0, help="The first search's seed.")] = 0,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Run a strategy on a table of published results, and print its mean regret."""
    from rich.console import Console
    from rich.progress import track

    from nas_a3c.records import Estimate
    from nas_a3c.searchers.replay import search_table
    from nas_a3c.searchers.tables import read_table

    settings, results = make_settings(given), read_table(table)
    strategy, trials = settings.strategy, min(trials, len(results.rows))
    console, numbers = Console(stderr=True), range(seed, seed + seeds)
    is_piped = not console.is_terminal
    shown = track(numbers, "Replaying", console=console, transient=True, disable=is_piped)
    regrets = [search_table(results, settings, trials, each).regret(trials) for each in shown]
    regret = Estimate.of(regrets)
    if as_json:
        summary = {"table": str(table), "strategy": strategy, "trials": trials, "seeds": seeds}
        typer.echo(json.dumps({**summary, "regret": asdict(regret), "regrets": regrets}))
    else:
        typer.echo(
            f"{strategy}: mean regret {regret} after {trials} of {len(results.rows):,} "
            f"architectures ({seeds} seeds, ± is the standard error)"
        )
