"""What the page says about a run, worked out from its records."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from nas_a3c import text
from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.layers.choices import EMPTY
from nas_a3c.layers.cost import pair
from nas_a3c.records import Evaluation, Trial
from nas_a3c.report.measures import LayerGain, standard_error
from nas_a3c.report.summary import History
from nas_a3c.space.design import Design
from nas_a3c.store import FirstScore

FEWEST_TRIALS = 9
"""With fewer trials, a third of the search is one or two, and shows no trend."""

UNDERTRAINED_EPOCHS, AMPLE_EPOCHS = 30, 100
SATURATED = 0.995


@dataclass(frozen=True)
class Verdict:
    headline: str
    evidence: str


@dataclass(frozen=True)
class Limit:
    name: str
    used: int
    most: int | None
    is_measured: bool


@dataclass(frozen=True)
class Box:
    """A box in the network's diagram."""

    kind: str
    options: str
    shape: tuple[int, ...]
    chosen: bool
    """Whether the search chose this part. Every trial has an input, a stem and a head."""
    gain: float | None


@dataclass(frozen=True)
class Failure:
    cause: str
    is_fault: bool
    architectures: list[str]


def advice(history: History) -> Verdict:
    """Say whether more time would help, by the finished model first and then the search."""
    summary, model = history.summary, history.final_model
    baseline = {row.trial for row in history.leaderboard if row.architecture == EMPTY}
    aside = baseline | {first.trial for first in history.carved_scores}
    trials = [first for first in history.first_scores if first.trial not in aside]
    searching = trend(trials, history.first_score_images())
    if history.carved_scores and not model:
        children = f"{len(history.carved_scores):,} carved children have a score so far."
        return Verdict("Let the search finish.", children)
    if not (model and summary.best and summary.scores):
        return searching
    best, epochs = summary.best, (summary.best.images_seen or 0) / summary.info.images.train
    seen = f"The winner saw each training input {epochs:.1f} times"
    design = Design.parse(best.design) if best.design else None
    if (best.score or 0) >= SATURATED:
        name = text.metric_name(summary.info.metric)
        evidence = f"Its validation {name} is {text.percent(best.score)}."
        return Verdict("There is little left to gain on this data.", evidence)
    if design and (advise := _BY_METHOD.get(design.method)):
        return advise(history, design)
    if epochs < UNDERTRAINED_EPOCHS:
        middle = model.curve[len(model.curve) // 2 - 1] if model.curve[1:] else None
        if middle and middle.val_accuracy < (best.val_accuracy or best.score or 0):
            seen += f", and rose from {text.percent(middle.val_accuracy)} halfway to"
            seen += f" {text.percent(best.val_accuracy or best.score)} in validation"
        return Verdict("The winner is undertrained, so more time would likely help.", f"{seen}.")
    if not summary.scores.beats_baseline:
        return Verdict(
            "More time is unlikely to help: look at the data.",
            f"{seen}, and still does not beat a constant answer. Check the labels, and "
            "whether the inputs show what they say.",
        )
    if len(trials) >= FEWEST_TRIALS:
        return searching
    if epochs >= AMPLE_EPOCHS:
        return Verdict("More data would help more than more time.", f"{seen}.")
    return Verdict("More time would help a little.", f"{seen}. Gains slow from about here.")


def _of_a_backbone(history: History, design: Design) -> Verdict:
    best, images = history.summary.best, history.summary.info.images
    seen, size = (best and best.images_seen) or 0, pair(str(design.branch.view["size"]))
    if seen < images.train:
        evidence = f"There was time to learn from only {seen:,} images of {images.train:,}."
        return Verdict("Give it more time.", evidence)
    if math.prod(size) < BACKBONES[design.branch.stem.kind].finest ** 2 / 2:
        evidence = f"It had time to see them at only {text.shape(size)} pixels."
        return Verdict("More time would let it look more closely.", evidence)
    return Verdict(
        "Check the labels below, and add images like the mistakes.",
        "It has seen every image in about full detail, so more time would change little.",
    )


def _of_branches(history: History, design: Design) -> Verdict:
    images, counts = history.summary.info.images, history.summary.trials
    solved = max(e.images_seen for e in history.evaluations if e.purpose == "final" and not e.steps)
    evidence = f"{text.plural(counts.trained, 'design')} of fixed branches could be tried."
    if design.trained:
        evidence = "A trained network adds to the fixed branches, and had the rest of the time."
        return Verdict("More time would train it for longer.", evidence)
    if solved < images.train:
        evidence = f"There was time to learn from {solved:,} inputs of {images.train:,}."
        return Verdict("More time would likely help.", evidence)
    return Verdict("More data would help more than more time.", evidence)


def _of_a_child(history: History, design: Design) -> Verdict:
    summary, by_key = history.summary, {each.key: each for each in history.evaluations}
    last = carved = by_key[history.final_model.evaluation] if history.final_model else None
    while carved and carved.steps:
        carved = by_key.get(carved.inherits or "")
    seen = (last.images_seen if last else 0) - (carved.images_seen if carved else 0)
    epochs = seen / summary.info.images.train
    evidence = f"Once carved, the winner saw each training input {epochs:.1f} times."
    if epochs < UNDERTRAINED_EPOCHS:
        return Verdict("More time would tune it for longer, which would likely help.", evidence)
    return Verdict("More data, or looser limits, would help more than more time.", evidence)


_BY_METHOD = {"branches": _of_branches, "taps": _of_a_backbone, "carved": _of_a_child}


def limits(history: History) -> list[Limit]:
    """List what the int8 file uses of each limit, if the run had a limit on that file."""
    settings, best, trial = history.summary.info.settings, history.summary.best, history.best_trial
    if not (best and trial and (settings.get("max_size") or settings.get("max_ram"))):
        return []
    size = best.int8.file_bytes if best.int8 else trial.int8_bytes
    ram, is_measured = (
        best.ram_bytes or trial.ram_bytes,
        bool(best.int8 and best.int8.ram_is_measured),
    )
    found = (
        ("File, bytes", size, "max_size", best.int8 is not None),
        ("RAM, bytes", ram, "max_ram", is_measured),
        ("FLOPs", best.flops, "max_flops", True),
    )
    return [Limit(name, used, settings.get(key), sure) for name, used, key, sure in found if used]


def trend(scores: Sequence[FirstScore], validation_images: int) -> Verdict:
    """Say whether the last third of the trials beat the rest by more than a score's noise."""
    if len(scores) < FEWEST_TRIALS:
        return Verdict(
            "Too few trials to tell whether more time would help.",
            f"It takes at least {FEWEST_TRIALS} scores to see a trend; this run has {len(scores)}.",
        )
    late = len(scores) // 3
    before = max(first.score for first in scores[:-late])
    after = max(first.score for first in scores[-late:])
    noise = standard_error(before, validation_images)
    evidence = (
        f"The best first score of the last {late:,} trials is {text.percent(after)}, against "
        f"{text.percent(before)} before them. On {validation_images:,} validation inputs, a score "
        f"has a standard error of {100 * noise:.1f} points."
    )
    if after - before > noise:
        return Verdict("The search was still improving, so more time would likely help.", evidence)
    return Verdict("The search was no longer finding clearly better networks.", evidence)


def diagram(trial: Trial, gains: Sequence[LayerGain]) -> list[Box]:
    shapes = trial.shapes or [(gain.layer, ()) for gain in gains]
    waiting, blocks = list(gains), list[Box]()
    for label, shape in shapes:
        gain = waiting.pop(0) if waiting and waiting[0].layer == label else None
        kind, _, options = label.removesuffix(")").partition("(")
        chosen = gain is not None or bool(trial.change and blocks)
        blocks.append(Box(kind, options, shape, chosen, gain.gain if gain else None))
    return blocks


def wall_clock(history: History) -> dict[str, float]:
    progress = history.progress
    phases = {
        "Start-up": progress.startup_seconds,
        "Search": progress.search_seconds,
        "Finalists and winner": progress.final_seconds,
    }
    rest = progress.seconds - sum(phases.values())
    return phases | ({"Other": rest} if rest >= 0.05 else {})


def trainer_time(history: History) -> dict[str, float]:
    """Add up the seconds of all trainers during the search, by what they did."""
    timings = [done.timing for done in history.evaluations if done.purpose in ("score", "control")]
    busy = sum(sum(astuple(timing)) for timing in timings)
    return {
        "Training": sum(timing.training for timing in timings),
        "Building and tracing": sum(timing.building for timing in timings),
        "Validating": sum(timing.validating for timing in timings),
        "Waiting": max(0.0, history.progress.trainer_seconds - busy),
    }


def failures(evaluations: Sequence[Evaluation]) -> list[Failure]:
    """Group the trainings that went wrong by cause, commonest first."""
    groups = defaultdict(list)
    for attempt in evaluations:
        if attempt.status in ("failed", "fault"):
            cause = attempt.error or "No cause was recorded."
            groups[cause, attempt.status == "fault"].append(attempt.architecture)
    found = [Failure(*key, architectures) for key, architectures in groups.items()]
    return sorted(found, key=lambda failure: -len(failure.architectures))
