"""What a search bought: its winner against the default design, in words."""

from collections.abc import Callable

from nas_a3c import text
from nas_a3c.records import Trial
from nas_a3c.report.carving import is_carved
from nas_a3c.space.design import Design
from nas_a3c.store import Store


def bought(store: Store, winner: int) -> str | None:
    """Describe the gain. Return None where there was no search among whole designs."""
    state, line = store.info.plan, [store.trial(winner)]
    default = store.trial_id(state.get("default") or "")
    if default is None or store.info.settings.get("strategy") == "none":
        return None
    while parent := store.trial_id(line[0].parent or ""):
        line.insert(0, store.trial(parent))

    def first_score(trial: Trial) -> float | None:
        found = store.first_scores(trial_ids=[store.trial_id(trial.architecture) or 0])
        return found[0].score if found else None

    def rematch(trial: Trial) -> float | None:
        found = store.evaluations("promotion", trial_id=store.trial_id(trial.architecture))
        return next((each.score for each in reversed(found) if each.status == "done"), None)

    start = store.trial(default)
    if (before := first_score(start)) is None:
        return None
    if start.design and Design.parse(start.design).method == "branches":
        return _of_branches(start, before, line, first_score)
    if start.design and Design.parse(start.design).carving:
        return _of_carving(start, before, line, first_score)
    where, score_of, changes = "first scores", first_score, []
    if (longer := rematch(start)) is not None:
        where, score_of, before = "rematches", rematch, longer
    latest = before
    for trial in line:
        if trial != start and (score := score_of(trial)) is not None:
            changes.append(f"{trial.change} ({text.points(score - latest)})")
            latest = score
    if not changes:
        return _of_the_default(store, default)
    return (
        f"In {where} on validation data, {text.percent(latest)} against the default design's "
        f"{text.percent(before)}. What counted, in points: {', then '.join(changes)}."
    )


def _of_the_default(store: Store, default: int) -> str:
    children = {e.architecture for e in store.evaluations("score") if is_carved(e.architecture)}
    carved = set(map(store.trial_id, children))
    scores = {e.trial: e.score for e in store.first_scores() if e.trial not in carved}
    if (trials := len(scores)) == 1:
        return "Nothing but the default design was tried."
    kept = f"The default design was kept, after {text.plural(trials - 1, 'other trial')}."
    if scores[best := max(scores, key=scores.__getitem__)] <= scores[default]:
        return kept
    return (
        f"{kept} Trial {best} had the best first score, {text.percent(scores[best])} against its "
        f"{text.percent(scores[default])}, but was not shown to stay clearly ahead."
    )


def _of_carving(
    rule: Trial, before: float, line: list[Trial], first_score: Callable[[Trial], float | None]
) -> str:
    scored = ((each, score) for each in reversed(line) if (score := first_score(each)) is not None)
    found, score = next(scored, (rule, before))
    if found == rule:
        return "The widths that the rule chose were kept."
    return (
        f"The search's widths scored {text.percent(score)} against the rule's "
        f"{text.percent(before)}, both untuned, on the examples that chose them."
    )


def _of_branches(
    default: Trial, before: float, line: list[Trial], first_score: Callable[[Trial], float | None]
) -> str:
    found, score = next((e, s) for e in reversed(line) if (s := first_score(e)) is not None)
    if found == default:
        return "The default branches were kept."
    return (
        f"The branches that were found take {text.percent(found.flops / default.flops)} of the "
        f"default set's FLOPs, and score {text.percent(score)} against its {text.percent(before)} "
        "on the examples that chose them."
    )
