"""Beginning from an earlier run: its plan, its controller, and its memo where the keys match."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nas_a3c.errors import InputError
from nas_a3c.layers.choices import EMPTY
from nas_a3c.layers.cost import Unbuildable
from nas_a3c.records import Evaluation, Timing
from nas_a3c.run.memo import predictions_key
from nas_a3c.run.planning import Brief
from nas_a3c.run.session import Session
from nas_a3c.run.state import Notes, Plan, RunState
from nas_a3c.run.training import Training
from nas_a3c.searchers import Searcher
from nas_a3c.space.network import Network
from nas_a3c.store import RunFolder, Store, WeightCache


def earlier_run(brief: Brief, kind: type[Notes]) -> tuple[RunState | None, bool]:
    """Its state, if it has such notes, and whether children are to train as they did there."""
    if brief.state.plan or not brief.settings.warm_start:
        return None, False
    with Store.open(RunFolder.find(brief.settings.warm_start).database) as store:
        info = store.info
    if kind.key not in (state := RunState.from_json(info.plan)).notes:
        return None, False
    return state, info.fingerprint == brief.dataset.fingerprint and not brief.settings.child_epochs


def with_children_of(old: Plan, plan: Plan) -> Plan:
    """The memo's keys then match."""
    stem, recipe = old.base.branch.stem, old.child_recipe
    return replace(
        plan,
        base=plan.base.but(stem=stem) if stem.kind == plan.base.branch.stem.kind else plan.base,
        child_recipe=replace(plan.child_recipe, batch=recipe.batch, rate=recipe.rate),
        child_steps=old.child_steps,
        child_validation=old.child_validation,
        frozen_images=plan.frozen_images and (old.frozen_images or plan.frozen_images),
    )


def adopt_controller(searcher: Searcher, earlier: Path) -> bool:
    with Store.open(RunFolder.find(earlier).database) as store:
        state = store.controller_state()
    try:
        if state:
            searcher.restore(state)
    except InputError:
        return False
    return state is not None


def adopt_scores(session: Session, training: Training, offers: Callable[[Network], bool]) -> None:
    """Into a run that has none yet, copy the scores that it might have measured too."""
    store, specs, earlier = training.store, training.specs, session.settings.warm_start
    if not earlier or store.evaluations():
        return

    def is_ours(score: Evaluation) -> bool:
        with suppress(InputError, Unbuildable):  # It may be of another space.
            network = specs.task.named(score.architecture)
            parents = copied if specs.has_parent(network) else [None]
            is_alike = network.name == score.architecture and score.inherits in parents
            key = specs.first(network, score.inherits).key
            return is_alike and key == score.spec and offers(network)
        return False

    folder, copied = RunFolder.find(earlier), dict[str | None, Evaluation]()
    old_cache = WeightCache(folder.weights, cap_bytes=0)
    with Store.open(folder.database) as old, store.transaction():
        same_data = old.info.fingerprint == store.info.fingerprint
        for each in old.evaluations("score") if same_data else ():
            if each.status == "done" and each.key not in copied and is_ours(each):
                for key in (each.key, predictions_key(each.key)):
                    if content := old_cache.get(key):
                        training.cache.put(key, content)
                store.start_trial(old.trial(old.trial_id(each.architecture) or 0))
                store.add_evaluation(replace(each, elapsed=0.0, timing=Timing()))
                copied[each.key] = each
        training.budget.excuse(count := sum(e.architecture != EMPTY for e in copied.values()))
    session.display.say(f"From {earlier}: {count} scores.")
