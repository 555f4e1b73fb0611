"""`nas-a3c replay`: a strategy's regret on a table of published results."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from nas_a3c.controller.settings import (
    ActionKind,
    ControllerSettings,
    PolicyName,
    StrategyName,
    UpdateMode,
)

DEFAULTS = ControllerSettings()


def _option(setting: str) -> typer.models.OptionInfo:
    return typer.Option(help=ControllerSettings.model_fields[setting].description)


def replay(
    table: Annotated[
        Path, typer.Argument(help="A CSV file with columns layer_0, ... and accuracy_1, ...")
    ],
    strategy: Annotated[StrategyName, _option("strategy")] = DEFAULTS.strategy,
    trials: Annotated[int, typer.Option(min=1, help="Distinct architectures per seed.")] = 50,
    seeds: Annotated[int, typer.Option(min=1, help="Searches to average over.")] = 20,
    seed: Annotated[int, typer.Option(min=0, help="The first search's seed.")] = 0,
    actions: Annotated[ActionKind, _option("actions")] = DEFAULTS.actions,
    policy: Annotated[PolicyName, _option("policy")] = DEFAULTS.policy,
    update: Annotated[UpdateMode, _option("update")] = DEFAULTS.update,
    guide: Annotated[bool, _option("guide")] = DEFAULTS.guide,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Run a strategy on a table of published results, and print its mean regret."""
    from rich.console import Console
    from rich.progress import track

    from nas_a3c.records import Estimate
    from nas_a3c.searchers.replay import search_table
    from nas_a3c.searchers.tables import read_table

    results = read_table(table)
    trials = min(trials, len(results.rows))
    settings = ControllerSettings(
        strategy=strategy, actions=actions, policy=policy, update=update, guide=guide
    )
    console = Console(stderr=True)
    each_seed = track(
        range(seed, seed + seeds),
        "Replaying",
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    regrets = [search_table(results, settings, trials, each).regret(trials) for each in each_seed]
    regret = Estimate.of(regrets)
    if as_json:
        summary = {"table": str(table), "strategy": strategy, "trials": trials, "seeds": seeds}
        typer.echo(json.dumps({**summary, "regret": asdict(regret), "regrets": regrets}))
    else:
        typer.echo(
            f"{strategy}: mean regret {regret} after {trials} of {len(results.rows):,} "
            f"architectures ({seeds} seeds, ± is the standard error)"
        )
