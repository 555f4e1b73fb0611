"""The parents that children are carved from: read as graphs, ranked once, and kept."""

import math
from functools import cache

import numpy as np

from nas_a3c.errors import NasError
from nas_a3c.evaluator.jobs import Train
from nas_a3c.evaluator.spec import HARMS, Ranking
from nas_a3c.files import pack, unpack
from nas_a3c.layers.choices import Choice
from nas_a3c.layers.graph import Graph
from nas_a3c.modes import users_model
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run import final
from nas_a3c.run.memo import Request, predictions_key
from nas_a3c.run.problem import Problem
from nas_a3c.run.session import Session
from nas_a3c.run.state import Notes
from nas_a3c.space.design import Design
from nas_a3c.space.network import Network, Task

RANKED, FEWEST_RANKED, RANKING_FLOPS = 512, 64, 1.2e10
"""A parent is ranked on as many examples as so many FLOPs hold, within these bounds."""
SCORED = 400
"""A backbone's head is solved on so many examples."""
SCORING_FLOPS, FEWEST_SCORED, MOST_SCORED = 6e11, 200, 5_000
TRAINING_SHARE = 1 / 3
"""A parent that starts from nothing trains for this share of the time that is left."""


class ParentNotes(Notes, frozen=True):
    key = "parent"

    checkpoint: str | None = None
    """The key of the latest stretch of the parent's training."""
    reached: float = 0.0
    """The share of that training which is done."""


def read(
    problem: Problem, task: Task, design: Design, weights: bytes | None = None
) -> tuple[Graph, bytes]:
    """Read a design's parent: a backbone, a user's model, or a network with these `weights`."""
    from nas_a3c.evaluator.carving import sources
    from nas_a3c.evaluator.carving.weights import numbered

    if design.is_of_a_model:
        return users_model.read_again(problem, design)
    if backbone := design.backbone:
        stages, colours = int(design.branch.stem["stages"]), task.inputs.grid[2]
        file = problem.backbones[backbone]
        graph, found = sources.of_backbone(file, stages, colours, task.target.width)
    else:
        graph, found = sources.of_network(task.network(design.parent), weights)
    return graph, pack(numbered(found))


def trained(session: Session, network: Network) -> Evaluation:
    """Train a network that is to be a parent, with checkpoints. It need not keep the limits."""
    budget, notes = session.budget, session.journal.state.read(ParentNotes)
    latest, reached = session.store.lookup(notes.checkpoint or ""), notes.reached
    if not (latest and latest.architecture == network.name and session.cache.get(latest.key)):
        latest, reached = None, 0.0

    def share_left() -> float:
        return TRAINING_SHARE * (1 - reached) / (1 - TRAINING_SHARE * reached)

    if reached < 1:
        session.display.say(f"Training a parent: {network.name}")
        final.take_all_cores(session, network, share_left(), share_left() * budget.left)
    steps = math.ceil(TRAINING_SHARE * budget.most_final_steps)
    expected = TRAINING_SHARE * budget.final_steps(network)
    while amount := final.next_stretch(reached, steps, max(1.0, share_left() * budget.left)):
        method = session.plan.long_training(network, amount, expected)
        spec = session.spec(network, method, latest.key if latest else None)
        done = session.memo.train(
            Request(spec, "control", origin=Origin(None, "a parent to carve"))
        )
        if done.status != "done":
            raise NasError(f"The parent could not be trained. {done.error}")
        session.cache.pin("parent", [done.key])
        session.journal.note(ParentNotes, checkpoint=done.key, reached=amount.stop)
        if latest:
            session.memo.forget(latest)
        latest, reached = done, amount.stop
    assert latest is not None
    return latest


def most_scored(whole: Network) -> int:
    """Return how many validation examples this parent and its finalists are scored on."""
    return int(np.clip(SCORING_FLOPS / whole.flops, FEWEST_SCORED, MOST_SCORED))


def whole(session: Session, design: Design) -> Network:
    """Return a backbone at its full widths. Its graph is stored if it is new to the run."""
    if design.parent_name not in session.task.parents:
        _store_graph(session, design, read(session.problem, session.task, design)[0])
    return session.task.network(design.parent.carved())


def _store_graph(session: Session, design: Design, graph: Graph) -> None:
    session.journal.update(parents=session.journal.state.parents | {design.parent_name: graph})


def ranked(session: Session, design: Design, source: Evaluation | None = None) -> Evaluation:
    """Return the ranking of a design's parent. One that is no backbone has `source`'s weights."""

    @cache
    def graph_and_weights() -> tuple[Graph, bytes]:
        given = session.memo.required_weights(source) if source else None
        return read(session.problem, session.task, design, given)

    if design.parent_name not in session.task.parents:
        _store_graph(session, design, graph_and_weights()[0])
    network = whole(session, design)
    sample = int(np.clip(RANKING_FLOPS / network.flops, FEWEST_RANKED, RANKED))
    method = Ranking(sample, SCORED if design.backbone else most_scored(network))
    spec = session.spec(network, method, source.key if source else None)
    found = session.memo.known(spec)
    if not (found and (found.status == "failed" or session.cache.get(found.key))):
        job = Train(spec, graph_and_weights()[1])
        origin = Origin(source.architecture if source else None, "the whole parent")
        request = Request(spec, "control", origin=origin)
        found, _ = session.memo.evaluate(request, lambda: job, again=True)
    if found.status != "done":
        raise NasError(f"The parent could not be ranked. {found.error}")
    keys = [found.key, predictions_key(found.key), *([source.key] if source else [])]
    session.cache.pin(f"parent {design.parent_name}", keys)
    return found


def kept(session: Session, key: str) -> Evaluation:
    """Return the ranking that has this key, which is made again if its weights are lost."""
    known = session.store.lookup(key)
    assert known is not None
    source = session.store.lookup(known.inherits or "")
    return ranked(session, session.network(known).design, source)


def ranking_of(session: Session, child: Evaluation) -> Evaluation:
    """Return the ranking that a carved evaluation descends from."""
    while child.purpose != "control":
        if not (before := session.store.lookup(child.inherits or "")):
            raise NasError("This child's parent is no longer in the run.")
        child = before
    return child


def augmentation(session: Session, child: Evaluation) -> Choice | None:
    """Return the augmentation that a child's parent was trained with, if the run trained it."""
    if not (source := session.store.lookup(ranking_of(session, child).inherits or "")):
        return None
    augment = session.network(source).design.augment.without("average")
    return augment if augment.options else None


def harms(session: Session, parent: Evaluation) -> list[np.ndarray]:
    stored = unpack(session.memo.required_weights(parent))
    return [stored[f"{HARMS}/{group}"] for group in range(session.network(parent).graph.free)]
