"""Sentences that the terminal and the page share, so that they cannot disagree."""

from nas_a3c import text
from nas_a3c.records import Int8, Threshold
from nas_a3c.scores import Interval, Scores, Share


def span(interval: Interval | None) -> str:
    return text.MISSING if interval is None else " to ".join(map(text.percent, interval))


def share(found: Share) -> str:
    return text.percent(found.value if found.count else None)


def baseline(scores: Scores, balanced: bool) -> str:
    figures = (f"{text.percent(each.baseline)} {each.name}" for each in scores.figures(balanced))
    said = f"Always answering '{scores.commonest.name}' scores {' and '.join(figures)}."
    if scores.beats_baseline:
        return said
    lagging = next(e.name for e in (scores.balanced, scores.accuracy) if e.value <= e.baseline)
    return f"{said} The model's {lagging} is no better."


def threshold(chosen: Threshold) -> str:
    alarms = text.percent(chosen.false_alarms / max(1, chosen.negatives))
    expected = f"Expect a recall of {span(chosen.recall_interval)} (95% interval)"
    if chosen.promised_recall is not None:
        expected += f", and at least {_floored(chosen.promised_recall)} nine times in ten"
    return (
        f"The answer is '{chosen.positive}' from a probability of {chosen.value:.3g}. "
        f"In validation that found {chosen.found:,} of {chosen.positives:,}, at the cost of "
        f"{text.plural(chosen.false_alarms, 'false alarm')} in {chosen.negatives:,} ({alarms}). "
        f"{expected}."
    )


def shortfall(chosen: Threshold, asked: float) -> list[str]:
    if chosen.promised_recall is None or chosen.promised_recall >= asked:
        return []
    return [
        f"A recall of only {_floored(chosen.promised_recall)} can be promised for "
        f"'{chosen.positive}', not {text.percent(asked)}: validation has too few independent "
        f"inputs of it ({chosen.positives:,} in all)."
    ]


def _floored(fraction: float) -> str:
    return text.percent(int(1000 * fraction) / 1000)


def int8(small: Int8, metric: str) -> str:
    how = "measured" if small.ram_is_measured else "an estimate"
    return (
        f"{text.percent(small.test_score)} test {metric.replace('_', ' ')}, in a file of "
        f"{small.file_bytes:,} bytes and an arena of {small.ram_bytes:,} ({how}). Quantising "
        f"changed the validation score by {text.points(-small.validation_cost)} points."
    )
