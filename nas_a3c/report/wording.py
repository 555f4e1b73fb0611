"""Sentences that the terminal and the page share, so that they cannot disagree."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nas_a3c import text
from nas_a3c.inputs import InputSpec
from nas_a3c.records import Int8, Threshold
from nas_a3c.report.carving import Entry
from nas_a3c.space.design import Design
from nas_a3c.store import LeaderboardRow
from nas_a3c.targets.scores import Figure

FOLLOWED = " The test figures follow this threshold."
CROSS_VALIDATED = (
    "An untuned child of a pretrained network is scored on training examples, each left out in "
    "turn. A tuned one is scored on validation examples, so the two do not compare."
)


def built(design: Design, inputs: InputSpec) -> str:
    """Describe the model to a reader who knows no machine learning."""
    noun = inputs.noun
    published = "A neural network that its publisher trained on a million photos or more."
    match design.method:
        case "branches":
            return (
                f"A model that measures each {noun} in {text.plural(len(design.fixed), 'way')}, "
                "and answers from what it learned of those measures in your examples."
            ) + (" A small neural network joins in." if design.trained else "")
        case "taps":
            step = "Only a last step, from what it sees to your labels,"
            return f"{published} {step} was learned from your images."
        case "carved" if design.backbone:
            return f"{published} It was narrowed to fit, and then trained further on your images."
        case "carved":
            return f"A neural network that was carved from a larger one, and tuned on your {noun}s."
        case _ if design.backbone:
            return f"{published} It was then trained further on your images."
    blocks = text.plural(len(design.branch.layers), "block")
    return f"A neural network of {blocks}, trained from nothing on your {noun}s."


def form(inputs: InputSpec) -> str:
    if inputs.is_sound:
        return f"samples from -1 to 1, at {inputs.rate:g} Hz"
    return "raw pixels 0 to 255" if inputs.is_picture else "your values as they are"


def threshold(chosen: Threshold) -> str:
    alarms = text.percent(chosen.false_alarms / max(1, chosen.negatives))
    expected = f"Expect a recall of {text.span(chosen.recall_interval)} (95% interval)"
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


def cheaper(row: LeaderboardRow) -> str:
    return (
        f"Trial {row.trial} has {text.compact(row.params)} parameters and "
        f"{text.compact(row.flops)} FLOPs. Its {text.metric_name(row.metric)} is "
        f"{text.percent(row.score)}, on inputs that it did not learn from."
    )


def lineup(models: Sequence[Entry], is_int8: bool) -> tuple[list[str], list[list[str]]]:
    """Return the headers and rows of a table that puts the models side by side."""

    def cells(model: Entry) -> list[str]:
        about, time = "" if model.is_measured else "~", model.latency_ms
        return [
            *(model.role, str(model.number), text.percent(model.score)),
            *map(text.compact, (model.trial.params, model.trial.flops)),
            about + text.compact(model.file_bytes, "B") if model.file_bytes else text.MISSING,
            f"{about}{text.figure(time, 2)} ms" if time else text.MISSING,
            model.basis,
        ]

    file = "int8 file" if is_int8 else "Keras file"
    headers = ["Model", "Trial", "Score", "Weights", "FLOPs", file, "Time", "Scored on"]
    return headers, list(map(cells, models))


def lineup_note(models: Sequence[Entry]) -> str:
    notes = []
    if any(each.is_measured for each in models):
        notes.append("~ is an estimate: a file from its weights, a time from its FLOPs.")
    if len({each.is_cross_validated for each in models}) > 1:
        notes.append("Cross-validation is on other examples, so those scores compare only roughly.")
    return " ".join(notes)


def exports(run: Path, smaller: Sequence[LeaderboardRow]) -> list[str]:
    return [
        text.command("export", run, "--trial", row.trial, "--output", f"small-{row.trial}.keras")
        for row in smaller
    ]


def _floored(fraction: float) -> str:
    return text.percent(int(1000 * fraction) / 1000)


def int8(small: Int8, metric: str, keras: Sequence[Figure]) -> str:
    """Describe the int8 model by the same test figures as its Keras model."""
    how = "measured" if small.ram_is_measured else "an estimate"
    tested = f"{text.percent(small.test_score)} test {text.metric_name(metric)}"
    if small.test_figures:
        own = (replace(each, value=small.test_figures[each.key]) for each in keras)
        tested = " and ".join(f"{each.shown} test {each.name}" for each in own)
    return (
        f"{tested}, in "
        f"{small.file_bytes:,} bytes of flash and {small.ram_bytes:,} of RAM ({how}). Quantising "
        f"changed the validation {text.metric_name(metric)} by "
        f"{text.points(-small.validation_cost)} points."
    )
