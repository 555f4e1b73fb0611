"""From an open run to the parts that a search is made of."""

import hashlib
import statistics
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from nas_a3c.datasets import Dataset
from nas_a3c.errors import InputError
from nas_a3c.evaluator import devices
from nas_a3c.evaluator.jobs import Calibrate, Calibration
from nas_a3c.search import warm_start
from nas_a3c.search.children import Nursery
from nas_a3c.search.description import card_of
from nas_a3c.search.display import Display
from nas_a3c.search.executors import Executor, TrainerSetup
from nas_a3c.search.executors.calls import all_at_once, run_with_retry
from nas_a3c.search.executors.local import LocalExecutor
from nas_a3c.search.limits import fit_latency, limits_of
from nas_a3c.search.memo import Memo
from nas_a3c.search.plan import YARDSTICK_TRAINERS, Machine, make_plan
from nas_a3c.search.session import Session
from nas_a3c.search.state import LatencyModel
from nas_a3c.space.blueprint import Blueprint
from nas_a3c.space.cost import Speed
from nas_a3c.space.layers import Architecture
from nas_a3c.space.networks import Limit, NetworkSpace
from nas_a3c.store import WeightShelf


def start_trainers(session: Session, client: Any, display: Display) -> Executor:
    settings = session.settings
    setup = TrainerSetup(session.dataset.folder, settings.cache_size, settings.stall_timeout)
    if client is not None:
        from nas_a3c.search.executors.cluster import DaskExecutor

        return DaskExecutor(setup, client, settings.device, display.say)
    return LocalExecutor(setup, devices.place_here(settings.workers, settings.device))


def calibrate(session: Session, executor: Executor) -> Nursery:
    """Wait for the trainers and, the first time, turn their speed into the run's plan."""
    settings, dataset = session.settings, session.dataset
    timed = session.state.plan is None and settings.seconds is not None
    # All at once, because that is how they will work.
    jobs = [Calibrate(timed)] * max(1, executor.capacity())
    found = all_at_once(executor, partial(run_with_retry, executor), jobs)
    if settings.device == "gpu" and not all(each.gpu for each in found):
        raise InputError(devices.NO_GPU)
    session.store.update_device(", ".join(sorted({each.device for each in found})))

    if (plan := session.state.plan) is None:
        machine = _machine(found, isinstance(executor, LocalExecutor))
        plan = make_plan(settings, dataset, session.state.definition, machine)
        if settings.warm_start:
            own_amounts = settings.child_epochs is not None
            plan = warm_start.adopt_plan(
                plan, settings.warm_start, dataset.fingerprint, own_amounts
            )
            plan = replace(plan, depth=settings.max_depth or plan.depth)
        session.update(plan=plan)
    blueprint = session.state.blueprint(session.store.info)
    if settings.max_latency_ms and session.state.latency is None:
        session.update(latency=fit_latency(blueprint))
    backbone = session.pretrained and partial(backbone_weights, blueprint, session.pretrained)
    return Nursery(settings, plan, blueprint, backbone or None)


def make_space(nursery: Nursery, dataset: Dataset, latency: LatencyModel | None) -> NetworkSpace:
    plan, settings = nursery.plan, nursery.settings
    return NetworkSpace(
        nursery.blueprint,
        plan.depth,
        limits_of(settings, card_of(dataset), latency),
        Limit("the budget", plan.allowance, plan.speed.seconds),
        pretrained=bool(settings.pretrained),
        withheld=plan.withheld,
    )


def make_memo(session: Session, executor: Executor) -> Memo:
    own_blocks = [family.block for family in session.state.definition.layer if family.block]
    backbone = session.pretrained and hashlib.sha256(session.pretrained.read_bytes()).hexdigest()
    context = repr((session.dataset.fingerprint, own_blocks, backbone))
    shelf = WeightShelf(session.folder.weights, session.settings.cache_size)
    memo = Memo(session.store, shelf, executor, session.clock, context)
    kept = [each.key for each in session.store.evaluations("final")[-1:]]
    kept += [model.evaluation for model in [session.store.final_model()] if model]
    memo.pin("earlier rounds", kept)
    return memo


def backbone_weights(blueprint: Blueprint, file: Path, architecture: Architecture) -> bytes:
    from nas_a3c.evaluator.builder import pretrained_weights

    return pretrained_weights(blueprint, architecture[:1], file.read_bytes())


def _machine(found: list[Calibration], local: bool) -> Machine:
    gpu = any(each.gpu for each in found)
    speeds = [each.speed for each in found if each.speed]
    if not speeds:
        return Machine(gpu=gpu)
    speed = Speed(
        statistics.median(each.seconds_per_flop for each in speeds),
        statistics.median(each.seconds_per_value for each in speeds),
        winograd=not gpu,
    )
    # Each doubling of the cores behind one network gains as much as the yardstick's did.
    doublings = (len(found) - 1).bit_length() if local and not gpu else 0
    return Machine(speed, YARDSTICK_TRAINERS**doublings, gpu)
