"""Beginning from an earlier run: its plan, its controller, and its memo where the keys match."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nas_a3c.errors import InputError
from nas_a3c.evaluator.spec import Spec
from nas_a3c.layers.cost import Unbuildable
from nas_a3c.records import Evaluation, Timing
from nas_a3c.run.memo import predictions_key
from nas_a3c.run.planning import Planner
from nas_a3c.run.session import Session
from nas_a3c.run.state import Kind, Plan, RunState
from nas_a3c.searchers import Searcher
from nas_a3c.store import RunFolder, Store, WeightCache


def adopt_plan(planner: Planner, plan: Plan, kind: type[Kind]) -> tuple[Plan, Kind | None, bool]:
    """Let children train as in the earlier run where they can, so that the memo's keys match.

    Also return that run's notes of this kind, and whether its children's training was taken over.
    """
    settings = planner.problem.settings
    if not (planner.is_first and settings.warm_start):
        return plan, None, False
    with Store.open(RunFolder.find(settings.warm_start).database) as store:
        info = store.info
    if kind.key not in (state := RunState.from_json(info.plan)).notes:
        return plan, None, False
    if info.fingerprint != planner.problem.dataset.fingerprint or settings.child_epochs:
        return plan, state.read(kind), False
    old = state.settled_plan()
    stem, recipe = old.base.branch.stem, old.child_recipe
    adopted = replace(
        plan,
        base=plan.base.but(stem=stem) if stem.kind == plan.base.branch.stem.kind else plan.base,
        child_recipe=replace(plan.child_recipe, batch=recipe.batch, rate=recipe.rate),
        child_steps=old.child_steps,
        child_validation=old.child_validation,
        child_cap=old.child_cap,
    )
    return adopted, state.read(kind), True


def adopt_controller(searcher: Searcher, earlier: Path) -> bool:
    with Store.open(RunFolder.find(earlier).database) as store:
        state = store.controller_state()
    try:
        if state:
            searcher.restore(state)
    except InputError:
        return False
    return state is not None


def adopt_scores(session: Session, spec_of: Callable[[Evaluation], Spec | None]) -> None:
    """Into a run that has no scores yet, copy those that it might have measured itself.

    `spec_of` returns the spec by which this run would score a design, or None if it would not.
    """
    store, earlier = session.store, session.settings.warm_start
    if not earlier or store.evaluations():
        return

    def is_ours(score: Evaluation) -> bool:
        with suppress(InputError, Unbuildable):  # The design may be of another space.
            spec = spec_of(score)
            return bool(spec and (spec.key, spec.network.name) == (score.spec, score.architecture))
        return False

    folder, copied = RunFolder.find(earlier), set[str | None]([None])
    old_cache = WeightCache(folder.weights, cap_bytes=0)
    with Store.open(folder.database) as old, store.transaction():
        for each in old.evaluations("score"):
            is_next = each.key not in copied and each.inherits in copied
            if each.status == "done" and is_next and is_ours(each):
                for key in (each.key, predictions_key(each.key)):
                    if content := old_cache.get(key):
                        session.cache.put(key, content)
                store.start_trial(old.trial(old.trial_id(each.architecture) or 0))
                store.add_evaluation(replace(each, elapsed=0.0, timing=Timing()))
                copied.add(each.key)
        count = session.budget.excuse(store.evaluations("score"))
    session.display.say(f"From {earlier}: {count} scores.")
