"""The page's plots. Each draws on the axes that `plot` hands it, and returns a picture."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from nas_a3c import text
from nas_a3c.records import CurvePoint, Evaluation
from nas_a3c.report.canvas import (
    BLUE,
    GREEN,
    GREY,
    INK,
    MUTED,
    ORANGE,
    PALE_BLUE,
    dots,
    legend_above,
    percent_ticks,
    plot,
    time_unit,
)
from nas_a3c.report.carving import PARENT, SMALLER, WINNER
from nas_a3c.report.measures import CostName, front
from nas_a3c.store import FirstScore

MOST_PLOTTED_CLASSES = 100
MOST_NAMED_CLASSES = 30
MOST_COUNTED_CLASSES = 12

_MARKS = {PARENT: ("s", 8, INK), WINNER: ("*", 15, GREEN), SMALLER: ("D", 8, ORANGE)}
_COMPACT = FuncFormatter(lambda value, _: text.compact(value))


def _on_scale(axes: Axes, scores: Sequence[FirstScore]) -> Sequence[FirstScore]:
    """The baseline is often so low that it would flatten the rest. Then it is named, not drawn."""
    lowest, *others = sorted(scores, key=lambda first: first.score)
    if len(others) < 3 or others[0].score - lowest.score <= others[-1].score - others[0].score:
        return scores
    note = f"Below this plot: trial {lowest.trial}, {text.percent(lowest.score)}"
    axes.text(0.99, 0.02, note, transform=axes.transAxes, ha="right", size=8, color=MUTED)
    axes.margins(y=0.1)
    return [first for first in scores if first is not lowest]


@plot(5.4, 3.3)
def progress(
    axes: Axes,
    scores: Sequence[FirstScore],
    carved: Sequence[FirstScore],
    evaluations: Sequence[Evaluation],
) -> None:
    """Plot scores against time. The `carved` ones have their own colour and their own best."""
    unit, length = time_unit(max(done.elapsed for done in evaluations))
    children = set(carved)
    others = [first for first in scores if first not in children]
    for own, label, color in (
        (others if carved else _on_scale(axes, others), "First score", GREY),
        (carved and _on_scale(axes, carved), "Untuned child", PALE_BLUE),
    ):
        if own:
            times, values = [first.elapsed / length for first in own], [e.score for e in own]
            dots(axes, times, values, color=color, label=label)
            best, name = np.maximum.accumulate(values), None if carved else "Best so far"
            axes.step(times, best, where="post", color=BLUE, lw=2, label=name)
    for purpose, label, marker, color in (
        ("promotion", "Finalists", "D", ORANGE),
        ("final", "Winner", "s", GREEN),
    ):
        longer = [
            (done.elapsed / length, done.score)
            for done in evaluations
            if done.purpose == purpose and done.score is not None
        ]
        if longer:
            axes.plot(*np.transpose(longer), marker, ms=5, mew=0, color=color, label=label)
    axes.set(xlabel=f"{unit} since the start", ylabel="Score")
    axes.set_xlim(left=0)
    percent_ticks(axes.yaxis)
    legend_above(axes)


@plot()
def cost_front(
    axes: Axes, scores: Sequence[FirstScore], cost: CostName, winner: int | None, label: str
) -> None:
    def points(trials: Sequence[FirstScore]) -> tuple[list[int], list[float]]:
        return [max(1, getattr(t, cost)) for t in trials], [t.score for t in trials]

    scores = _on_scale(axes, scores)
    dots(axes, *points(scores))
    axes.step(*points(front(scores, cost)), "o-", where="post", ms=4.5, color=BLUE, label="Front")
    if won := [first for first in scores if first.trial == winner]:
        axes.plot(*points(won), "*", ms=13, mec="white", mew=0.6, color=GREEN, label="Best trial")
    _cost_axes(axes, label, "First score")


@plot()
def found(
    axes: Axes, scores: Sequence[FirstScore], marks: Sequence[tuple[str, FirstScore]]
) -> None:
    """Plot the front of first scores, and mark each finished model by its role."""

    def points(trials: Sequence[FirstScore]) -> tuple[list[int], list[float]]:
        return [max(1, each.flops) for each in trials], [each.score for each in trials]

    scores = _on_scale(axes, scores)
    dots(axes, *points(scores))
    axes.step(*points(front(scores, "flops")), where="post", lw=1.5, color=BLUE, label="Front")
    for role, (marker, size, color) in _MARKS.items():
        if own := [model for name, model in marks if name == role]:
            axes.plot(*points(own), marker, ms=size, mec="white", mew=0.6, c=color, label=role)
    for model in (model for role, model in marks if role == SMALLER):
        place = model.flops, model.score
        axes.annotate(str(model.trial), place, (6, 4), textcoords="offset points", color=ORANGE)
    axes.margins(0.08, 0.1)
    _cost_axes(axes, "FLOPs", "Score")


def _cost_axes(axes: Axes, cost: str, score: str) -> None:
    axes.set(xscale="log", xlabel=cost, ylabel=score)
    bottom, top = axes.get_ylim()
    axes.set_ylim(top=min(top, 1 + (1 - bottom) / 15))
    low, high = axes.get_xlim()
    if high < 4 * low:
        axes.xaxis.set_major_locator(MaxNLocator(4))
    else:
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(_COMPACT)
    percent_ticks(axes.yaxis)
    legend_above(axes)


@plot(4.6, 2.4)
def rewards(axes: Axes, values: Mapping[int, float]) -> None:
    axes.axhline(0, color=INK, lw=0.8)
    _by_episode(axes, {number: 100 * value for number, value in values.items()})
    axes.set_ylabel("Points")


def _by_episode(axes: Axes, values: Mapping[int, float]) -> None:
    """Plot each episode's value, and a running mean over a tenth of them."""
    numbers, series = list(values), np.array(list(values.values()))
    dots(axes, numbers, series)
    window = max(3, len(series) // 10)
    if len(series) > window:
        means = np.convolve(series, np.full(window, 1 / window), "valid")
        axes.plot(numbers[window // 2 :][: len(means)], means, color=BLUE, lw=2)
    axes.set(xlabel="Episode")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value, 8):z.4g}"))


by_episode = plot(3.1, 2.4)(_by_episode)


@plot(3.1, 2.4)
def predictions(axes: Axes, results: Sequence[tuple[float, float]]) -> None:
    predicted, measured = np.array(results).T
    ends = np.min(results), np.max(results)
    axes.plot(ends, ends, "--", color=INK, lw=0.8)
    dots(axes, predicted, measured, color=BLUE)
    axes.set(xlabel="Predicted", ylabel="Measured")
    axes.locator_params(axis="x", nbins=4)


@plot()
def learning_curve(axes: Axes, curve: Sequence[CurvePoint]) -> None:
    seen = [point.images_seen for point in curve]
    axes.plot(seen, [point.val_accuracy for point in curve], "o-", ms=3.5, color=BLUE)
    axes.set_xlabel("Training inputs seen")
    axes.set_ylabel("Validation score", color=BLUE)
    axes.xaxis.set_major_formatter(_COMPACT)
    percent_ticks(axes.yaxis)
    box = axes.get_position()
    axes.set_position((box.x0, box.y0, box.width - 0.1, box.height))
    loss = axes.twinx()
    loss.plot(seen, [point.train_loss for point in curve], "o--", ms=3.5, color=ORANGE)
    loss.set_ylabel("Training loss", color=ORANGE)
    loss.locator_params(axis="y", nbins=5)
    loss.grid(visible=False)


@plot(4.6, 4.2, fit_labels=True)
def against_true(axes: Axes, labels: np.ndarray, answers: np.ndarray, margin: float | None) -> None:
    ends = np.array([min(labels.min(), answers.min()), max(labels.max(), answers.max())])
    axes.fill_between(ends, ends - (margin or 0), ends + (margin or 0), color=BLUE, alpha=0.1, lw=0)
    axes.plot(ends, ends, "--", color=INK, lw=0.8)
    dots(axes, labels, answers, color=BLUE)
    axes.set(xlabel="True", ylabel="Predicted")


@plot(4.6, 4.4, fit_labels=True)
def confusion(axes: Axes, counts: Mapping[tuple[int, int], int], classes: Sequence[str]) -> None:
    """Plot the confusions. Of very many classes, show those in the most mistakes."""
    images, mistakes = np.zeros((2, len(classes)), int)
    for (true, predicted), number in counts.items():
        images[true] += number
        mistakes[[true, predicted]] += number * (true != predicted)
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_PLOTTED_CLASSES]).tolist()
    classes = [classes[label] for label in shown]
    matrix = np.array([[counts.get((true, predicted), 0) for predicted in shown] for true in shown])
    shares = matrix / np.maximum(1, images[shown, None])
    # The square root makes a few mistakes visible beside a full diagonal.
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, interpolation="none")
    axes.set(xlabel="Predicted class", ylabel="True class")
    axes.grid(visible=False)
    axes.spines[:].set_visible(False)
    if len(classes) <= MOST_NAMED_CLASSES:
        names = [text.shorten(text.printable(name), 16) for name in classes]
        size = 9 if len(classes) <= MOST_COUNTED_CLASSES else 7
        slant = 45 if len(names) * (max(map(len, names)) + 1) > 40 else 0
        axes.set_yticks(range(len(names)), names, size=size)
        axes.set_xticks(range(len(names)), names, size=size, rotation=slant, rotation_mode="anchor")
        for label in axes.get_xticklabels():
            label.set_horizontalalignment("right" if slant else "center")
    if len(classes) <= MOST_COUNTED_CLASSES:
        for true, predicted in np.argwhere(matrix):
            color = "white" if shares[true, predicted] > 0.35 else INK
            count = str(matrix[true, predicted])
            axes.text(
                predicted, true, count, ha="center", va="center", size=8, c=color, in_layout=False
            )


@plot(5.4, 3.3)
def best_over_time(axes: Axes, groups: Mapping[str, Sequence[Sequence[FirstScore]]]) -> None:
    """Plot a line for each run, in the colour of its group."""
    runs = [scores for group in groups.values() for scores in group if scores]
    unit, length = time_unit(max(scores[-1].elapsed for scores in runs))
    lines = {}
    for number, (name, group) in enumerate(groups.items()):
        for scores in filter(None, group):
            times = [first.elapsed / length for first in scores]
            best = np.maximum.accumulate([first.score for first in scores])
            (lines[name],) = axes.step(times, best, where="post", color=f"C{number}", alpha=0.8)
    axes.set(xlabel=f"{unit} since the start", ylabel="Best first score")
    axes.set_xlim(left=0)
    percent_ticks(axes.yaxis)
    names = [text.shorten(text.printable(name), 48) for name in lines]
    axes.legend(lines.values(), names, loc="lower right")
