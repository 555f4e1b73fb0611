"""Results in the terminal. Everything goes through `Text`, so no name is read as markup."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from nas_a3c import text
from nas_a3c.report import wording
from nas_a3c.report.branches import in_short
from nas_a3c.report.carving import widths_of
from nas_a3c.report.listing import Leaderboard, TrialDetail
from nas_a3c.report.summary import Summary
from nas_a3c.space.design import Design
from nas_a3c.store import LeaderboardRow, RunFolder
from nas_a3c.targets import Scorecard


def print_result(summary: Summary, console: Console) -> None:
    """Print the closing message of a search."""
    _print_answer(summary, console)
    run = RunFolder(summary.run)
    if summary.scores:
        print_classes(summary.scores, console, most=10)
    console.print()
    for label, path in (("Model", run.model), ("Report", run.report)):
        if path.exists():
            _line(console, label, str(path))
    if summary.has_model:
        _line(console, "Next", text.command("predict", run.model, "YOUR_FILES"))
        _line(console, "", text.command("evaluate", run.path, "--dataset", "NEW_LABELLED_DATA"))
        _line(console, "", text.command("show", run.path))
    else:
        _line(console, "Next", text.command("resume", run.path))


def print_listing(listing: Leaderboard, console: Console) -> None:
    """Print the output of `show`."""
    if listing.detail:
        _print_trial(listing.rows[0], listing.detail, console)
        return
    summary = listing.summary
    _line(console, "Run", f"{summary.run} ({summary.info.dataset})")
    if RunFolder(summary.run).is_searching():
        _line(console, "State", "still searching")
    elif not summary.has_model:
        _line(console, "State", f"stopped early. Go on with: {text.command('resume', summary.run)}")
    _print_answer(summary, console)
    print_warnings(summary.info.warnings, console)
    if listing.rows:
        console.print(_leaderboard(listing, brief=console.is_terminal))
        console.print(
            Text(
                "* A finalist: it had more training, and ranks before the rest.\nFront: no trial "
                "had a better first score with as few parameters (P) or FLOPs (F).",
                "dim",
            )
        )
    designs = (Design.parse(row.design) for row in listing.rows if row.design)
    if any(each.carving and each.is_cross_validated for each in designs):
        console.print(Text(wording.CROSS_VALIDATED, "dim"))


def print_decisions(decisions: Sequence[Mapping[str, Any]], console: Console) -> None:
    """Print the output of `show --episodes`."""
    if not decisions:
        console.print("This run has no episodes.")
        return
    table = _table("Episode", "Step", "Offered", "Probability", "Value", "Reward", "Action")
    for row in decisions:
        _add_row(
            table,
            *(row["episode"], row["step"], text.grouped(row["offered"])),
            "forced" if row["offered"] == 1 else text.percent(row["probability"]),
            text.MISSING if row["value"] is None else f"{row['value']:.3f}",
            *(f"{row['reward']:+.4f}", row["action"]),
        )
    console.print(table)


def _print_answer(summary: Summary, console: Console) -> None:
    trials = summary.trials
    trained, cached = text.plural(trials.trained, "trial"), text.plural(trials.cached, "memo hit")
    spent = f"{text.duration(summary.seconds)} on {summary.info.device}"
    _line(console, "Search", f"{trained} trained, {cached}, {trials.failed:,} failed; {spent}")
    if (best := summary.best) is None:
        _line(console, "Best", "no trial has a score yet")
        return
    _line(console, "Best", f"trial {best.trial}: {in_short(best.architecture)}", "bold")
    balanced = summary.info.metric == "balanced_accuracy"
    if summary.bought:
        _line(console, "Gain", summary.bought)
    if summary.scores:
        print_scores("Test", summary.scores, console, balanced, summary.caveats)
    for sentence in summary.settled:
        _line(console, "Range", sentence)
    validation = f"{text.percent(best.score)} {text.metric_name(summary.info.metric)}"
    if balanced:
        validation += f", {text.percent(best.val_accuracy)} accuracy"
    _line(console, "Validation", validation + summary.validation_remarks)
    if best.threshold:
        _line(console, "Threshold", wording.threshold(best.threshold) + wording.FOLLOWED)
    if best.int8:
        _line(
            console,
            "As int8",
            wording.int8(best.int8, summary.info.metric, summary.figures),
            "bold",
        )
    size = f"{best.params:,} parameters, {text.compact(best.flops)} FLOPs"
    if best.latency_ms is not None:
        size += f", {best.latency_ms:.2f} ms an input in {best.runtime}"
    if best.limit_runtime:
        size += f"; --max-latency-ms was timed in {best.limit_runtime}"
    _line(console, "Size", size)
    if summary.models:
        print_rows(*wording.lineup(summary.models, bool(best.int8)), len(summary.models), console)
        if note := wording.lineup_note(summary.models):
            console.print(Text(note, "dim"))
    for number, command in enumerate(wording.exports(summary.run, summary.smaller)):
        _line(console, "" if number else "Smaller", command)
    if summary.cheaper and not summary.smaller:
        _line(console, "Cheaper", wording.cheaper(summary.cheaper))
        export = "--trial", summary.cheaper.trial, "--output", "small.keras"
        _line(console, "", text.command("export", summary.run, *export))


def print_scores(
    label: str,
    scores: Scorecard,
    console: Console,
    balanced: bool = False,
    caveats: Sequence[str] = (),
) -> None:
    style = "bold green" if scores.beats_baseline and not caveats else "bold yellow"
    for each in scores.figures(balanced):
        figure = f"{each.shown} {each.name} (95% interval {each.span})"
        if label:
            figure += f" on {text.plural(scores.count, 'input')}"
        _line(console, label, figure, style)
        label = style = ""
    for caveat in caveats:
        _line(console, "But", caveat, "bold yellow")
    _line(console, "Baseline", scores.baseline(balanced))


def print_classes(scores: Scorecard, console: Console, most: int = 30) -> None:
    print_rows(*scores.table(), most, console)


def print_rows(
    headers: Sequence[str], rows: Sequence[Sequence], most: int, console: Console
) -> None:
    if not rows:
        return
    table = _table(*headers)
    for row in rows[:most]:
        _add_row(table, *row)
    console.print(table)
    if rows[most:]:
        console.print(Text(f" And {len(rows) - most:,} more, which --json lists.", "dim"))


def print_warnings(warnings: Sequence[str], console: Console) -> None:
    for warning in warnings:
        _line(console, "Warning", warning)


def _leaderboard(listing: Leaderboard, *, brief: bool) -> Table:
    edited = any(row.change for row in listing.rows)
    figures = "Rank", "Trial", "Score", "Seen", "Params", "FLOPs", "Front"
    table = _table(*figures, *(["From", "Gain", "Change: design"] if edited else ["Architecture"]))
    for row in listing.rows:
        origin = [row.parent or "", text.points(listing.gains.get(row.trial))] if edited else []
        name = row.architecture
        if brief:
            name = widths_of(name) or text.brief(in_short(name))
        _add_row(
            table,
            f"*{row.rank}" if row.rung else row.rank,
            row.trial,
            text.percent(row.score) if row.status == "done" else row.status,
            *map(text.compact, (row.images_seen, row.params, row.flops)),
            " ".join(cost[0].upper() for cost in listing.fronts.get(row.trial, ())),
            *origin,
            f"{row.change}: {name}" if row.change else name,
            style="bold" if row.is_best else "",
        )
    return table


def _print_trial(row: LeaderboardRow, detail: TrialDetail, console: Console) -> None:
    _line(console, f"Trial {row.trial}", row.architecture, "bold")
    if row.design and row.design != row.architecture:
        _line(console, "Design", row.design)
    _line(console, "Rank", f"{row.rank} ({row.status})")
    if row.test_accuracy is not None:
        _line(console, "Test", f"{text.percent(row.test_accuracy)} accuracy")
    _line(console, "Size", f"{row.params:,} parameters, {text.compact(row.flops)} FLOPs")
    if detail.layers:
        layers = _table("First score", "Points added", "Change" if row.change else "Layer")
        for layer in detail.layers:
            _add_row(layers, text.percent(layer.score), text.points(layer.gain), layer.layer)
        console.print(layers)
    trainings = _table("Training", "Seen", "Score", "Ended at", "Outcome")
    for done in detail.evaluations:
        _add_row(
            trainings,
            done.purpose,
            text.grouped(done.images_seen),
            text.percent(done.score),
            text.duration(done.elapsed),
            f"{done.status}: {done.error}" if done.error else done.status,
        )
    console.print(trainings)


def _table(*headers: str) -> Table:
    """Make columns of figures, and then one of words that takes the width that is left."""
    figures = [Column(header, justify="right", no_wrap=True) for header in headers[:-1]]
    words = Column(headers[-1], overflow="fold")
    return Table(*figures, words, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False)


def _add_row(table: Table, *cells: object, style: str = "") -> None:
    table.add_row(*(Text(text.printable(cell)) for cell in cells), style=style)


def _line(console: Console, label: str, value: str, style: str = "") -> None:
    # Never wrapped by Rich, so that a path, a command or an architecture can be copied whole.
    line = Text.assemble((f"{label:<11} ", "dim"), (text.printable(value), style))
    console.print(line, soft_wrap=True)
