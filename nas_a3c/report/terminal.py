"""Results in the terminal. Everything goes through `Text`, so no name is read as markup."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from nas_a3c import text
from nas_a3c.report import wording
from nas_a3c.report.branches import in_short
from nas_a3c.report.listing import Standings, TrialDetail
from nas_a3c.report.summary import Summary
from nas_a3c.scores import Scores
from nas_a3c.store import LeaderboardRow, RunFolder


def print_result(summary: Summary, console: Console) -> None:
    """The closing message of a search."""
    _print_answer(summary, console)
    run = RunFolder(summary.run)
    if summary.scores:
        print_classes(summary.scores, console, most=10)
    console.print()
    for label, path in (("Model", run.model), ("Report", run.report)):
        if path.exists():
            _line(console, label, str(path))
    if summary.has_model:
        _line(console, "Next", text.command("predict", run.model, "YOUR_IMAGES"))
        _line(console, "", text.command("evaluate", run.path, "--dataset", "NEW_LABELLED_DATA"))
        _line(console, "", text.command("show", run.path))
    else:
        _line(console, "Next", text.command("resume", run.path))


def print_listing(listing: Standings, console: Console) -> None:
    """The output of `show`."""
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
                "* A finalist: it was trained for longer, and ranks before the rest.\nFront: after "
                "equal training, no trial did better with as few parameters (P) or FLOPs (F).",
                "dim",
            )
        )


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
    validation = _accuracy(best.val_accuracy, best.val_balanced_accuracy if balanced else None)
    _line(console, "Validation", validation)
    if best.threshold:
        _line(console, "Threshold", wording.threshold(best.threshold))
    if best.int8:
        _line(console, "As int8", wording.int8(best.int8, summary.info.metric), "bold")
    size = f"{best.params:,} parameters, {text.compact(best.flops)} FLOPs"
    if best.latency_ms is not None:
        size += f", {best.latency_ms:.2f} ms an input in {best.runtime}"
    _line(console, "Size", size)


def print_scores(
    label: str,
    scores: Scores,
    console: Console,
    balanced: bool = False,
    caveats: Sequence[str] = (),
) -> None:
    style = "bold green" if scores.beats_baseline and not caveats else "bold yellow"
    for each in scores.figures(balanced):
        figure = (
            f"{text.percent(each.value)} {each.name} (95% interval {wording.span(each.interval)})"
        )
        _line(
            console,
            label,
            figure + f" on {text.plural(scores.count, 'input')}" * bool(label),
            style,
        )
        label = style = ""
    for caveat in caveats:
        _line(console, "But", caveat, "bold yellow")
    _line(console, "Baseline", wording.baseline(scores, balanced))


def print_classes(scores: Scores, console: Console, most: int = 30) -> None:
    rows = [
        (
            f"{each.recall.count:,}",
            *(wording.share(each.recall), wording.span(each.recall.interval)),
            *(wording.share(each.precision), wording.span(each.precision.interval)),
            each.name,
        )
        for each in scores.worst_first
    ]
    print_rows(
        ("Count", "Recall", "Interval", "Precision", "Interval", "Class"), rows, most, console
    )


def print_rows(headers: Sequence[str], rows: Sequence[tuple], most: int, console: Console) -> None:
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


def _accuracy(plain: float | None, balanced: float | None) -> str:
    first = "" if balanced is None else f"{text.percent(balanced)} balanced accuracy, "
    return f"{first}{text.percent(plain)} accuracy"


def _leaderboard(listing: Standings, *, brief: bool) -> Table:
    edited = any(row.change for row in listing.rows)
    figures = "Rank", "Trial", "Score", "Images", "Params", "FLOPs", "Front"
    table = _table(*figures, *(["From", "Gain", "Change: design"] if edited else ["Architecture"]))
    for row in listing.rows:
        origin = [row.parent or "", text.points(listing.gains.get(row.trial))] if edited else []
        name = text.brief(in_short(row.architecture)) if brief else row.architecture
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
        _line(console, "Test", _accuracy(row.test_accuracy, None))
    _line(console, "Size", f"{row.params:,} parameters, {text.compact(row.flops)} FLOPs")
    if detail.layers:
        layers = _table("First score", "Points added", "Change" if row.change else "Layer")
        for layer in detail.layers:
            _add_row(layers, text.percent(layer.score), text.points(layer.gain), layer.layer)
        console.print(layers)
    trainings = _table("Training", "Images", "Score", "Val. accuracy", "Ended at", "Outcome")
    for done in detail.evaluations:
        _add_row(
            trainings,
            done.purpose,
            text.grouped(done.images_seen),
            *map(text.percent, (done.score, done.val_accuracy)),
            text.duration(done.elapsed),
            f"{done.status}: {done.error}" if done.error else done.status,
        )
    console.print(trainings)


def _table(*headers: str) -> Table:
    """Columns of figures, then one of words that takes the width that is left."""
    figures = [Column(header, justify="right", no_wrap=True) for header in headers[:-1]]
    words = Column(headers[-1], overflow="fold")
    return Table(*figures, words, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False)


def _add_row(table: Table, *cells: object, style: str = "") -> None:
    table.add_row(*(Text(text.printable(cell)) for cell in cells), style=style)


def _line(console: Console, label: str, value: str, style: str = "") -> None:
    # Never wrapped by Rich, so that a path, a command or an architecture can be copied whole.
    line = Text.assemble((f"{label:<11} ", "dim"), (text.printable(value), style))
    console.print(line, soft_wrap=True)
