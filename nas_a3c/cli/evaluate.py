"""`nas-a3c evaluate`: score a model on labelled data."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from nas_a3c.api.evaluating import OPTIONS, assessment
from nas_a3c.cli.options import with_settings
from nas_a3c.cli.predict import Card, progress_bar
from nas_a3c.evaluator.hardware import use_every_core
from nas_a3c.inference.assessment import Assessment
from nas_a3c.report import terminal
from nas_a3c.report.robustness import figure_name, rows
from nas_a3c.text import percent

MOST_ROWS = 20


@with_settings(OPTIONS)
def evaluate(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="An exported model, or a run's folder.")
    ],
    dataset: Annotated[str, typer.Option(help="Labelled data, in any form that search takes.")],
    card: Card = None,
    robustness: Annotated[
        bool,
        typer.Option(
            "--robustness",
            help="Also score pictures that are dim, warm, noisy, blurred or coarsely resized.",
        ),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    **options: Any,
) -> None:
    """Score a model on every labelled input, whatever its split."""
    use_every_core()
    with progress_bar("Scoring") as progress:
        result = assessment(model, dataset, card, options, robustness, progress)
    if as_json:
        print(json.dumps(result.to_json(), indent=2))
    else:
        print_assessment(result)
    terminal.print_warnings(result.warnings, Console(stderr=True))


def print_assessment(result: Assessment) -> None:
    console, shown = Console(), result.untrained or result.whole
    if result.untrained:
        terminal.print_scores("Held out" if result.seen else "Result", shown.scores, console)
    else:
        print("The model was trained on every one of these inputs, so they cannot test it.")
    if result.seen:
        scores = result.whole.scores
        figure = scores.figures()[0]
        print(
            f"All inputs  {figure.shown} {figure.name} on {scores.count:,}, "
            f"flattered by the {result.seen:,} that the model was trained on"
        )
    terminal.print_classes(shown.scores, console)
    pairs = [(count, f"{true}, taken for {said}") for (true, said), count in shown.confusions]
    files = [
        (
            percent(each.probability) if pairs else "",
            f"{each.file}: {each.label}, taken for {each.predicted}",
        )
        for each in shown.wrong
    ]
    terminal.print_rows(("Count", "Confusion"), pairs, MOST_ROWS, console)
    terminal.print_rows(
        ("Probability", "Wrong") if pairs else ("", "Furthest off"), files, MOST_ROWS, console
    )
    if found := result.robustness:
        changes = [
            (e.score, f"{e.change}. {e.advice}" if e.advice else e.change) for e in rows(found)
        ]
        terminal.print_rows((figure_name(found), "Robustness"), changes, MOST_ROWS, console)
