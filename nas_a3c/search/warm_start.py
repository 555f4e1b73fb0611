"""Beginning from an earlier run: its plan, its controller, and its memo where the keys match."""

from dataclasses import replace
from pathlib import Path

from nas_a3c.errors import InputError
from nas_a3c.records import Timing
from nas_a3c.search.children import Children
from nas_a3c.search.memo import Memo
from nas_a3c.search.plan import Plan
from nas_a3c.search.state import RunState
from nas_a3c.search.strategies import Strategy
from nas_a3c.space.layers import parse_architecture
from nas_a3c.space.networks import NetworkSpace
from nas_a3c.store import RunFolder, Store, WeightShelf


def adopt_plan(plan: Plan, earlier: Path, fingerprint: str, keep_amounts: bool) -> Plan:
    """The earlier run's depth, which its controller needs, and on the same data its children's
    training, which its memo needs."""
    with Store.open(RunFolder.find(earlier).database) as store:
        info = store.info
    if (old := RunState.from_json(info.plan).plan) is None:
        return plan
    plan = replace(plan, depth=old.depth)
    if info.fingerprint != fingerprint or keep_amounts:
        return plan
    return replace(
        plan,
        stride=old.stride,
        child_recipe=replace(
            plan.child_recipe, batch=old.child_recipe.batch, rate=old.child_recipe.rate
        ),
        child_steps=old.child_steps,
        child_images=old.child_images,
        child_validation=old.child_validation,
    )


def adopt_controller(strategy: Strategy, earlier: Path) -> bool:
    with Store.open(RunFolder.find(earlier).database) as store:
        state = store.controller_state()
    try:
        if state:
            strategy.restore(state)
    except InputError:
        return False
    return state is not None


def adopt_memo(earlier: Path, space: NetworkSpace, children: Children, memo: Memo) -> int:
    """Copy the scores that this run would have measured too. Returns how many children they are."""
    folder, copied = RunFolder.find(earlier), 0
    shelf = WeightShelf(folder.weights, cap_bytes=0)
    with Store.open(folder.database) as store:
        controls = {each.inherits: [each] for each in store.evaluations("control")}
        for evaluation in store.evaluations("score"):
            architecture = parse_architecture(evaluation.architecture)
            if evaluation.status != "done" or not space.admits(architecture):
                continue
            request = children.known(architecture)
            if not request or memo.key(request) != evaluation.key or memo.lookup(request):
                continue
            if weights := shelf.get(evaluation.key):
                memo.shelf.put(evaluation.key, weights)
            memo.store.start_trial(space.blueprint.trial(architecture))
            memo.store.add_evaluation(replace(evaluation, elapsed=0.0, timing=Timing()))
            for control in controls.get(evaluation.key, ()):
                memo.store.add_evaluation(replace(control, elapsed=0.0, timing=Timing()))
            copied += bool(architecture)
    return copied
