"""A whole run, from top to bottom: plan, search, the winner, its final training, the model.

Each stage stores what it has decided, so after any interruption this same function goes on.
"""

import gc
import importlib
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from nas_a3c.evaluator import hardware
from nas_a3c.evaluator.device import Device
from nas_a3c.executors import trainers
from nas_a3c.export.limits import fit_latency
from nas_a3c.files import is_whole_archive
from nas_a3c.run import final
from nas_a3c.run.monitor import monitored
from nas_a3c.run.session import Session
from nas_a3c.run.training import Training
from nas_a3c.store import WeightCache


def conduct(session: Session, client: Any = None) -> None:
    """`client` is a Dask client to train on."""
    settings, store, journal = session.settings, session.store, session.journal
    count, display = settings.workers or session.mode.trainers, session.display
    with ExitStack() as stack:
        stack.enter_context(monitored(session))
        executor = trainers.start(settings, session.dataset, count, display, client)
        stack.enter_context(closing(executor))
        # While the trainers import TensorFlow too, and before they are timed.
        hardware.leave_gpu_memory()
        importlib.import_module("nas_a3c.run.publish")
        stack.enter_context(importlib.import_module("nas_a3c.autodiff").on_the_cpu())
        stack.enter_context(threadpool_limits(1))
        gc.freeze()  # As in a trainer.
        stack.callback(gc.unfreeze)

        timed = journal.state.plan is None and journal.round.seconds is not None
        found = trainers.wake(executor, settings, count, timed, display)
        store.update_run(device=(names := ", ".join(sorted({each.device for each in found}))))
        display.say(f"Training on {names}, {executor.capacity()} at a time.")
        _plan_once(session, Device.measured(found, is_local=client is None))

        cache = WeightCache(session.folder.weights, settings.cache_size)
        training = Training.of(store, journal, session.clock, executor, cache, session.pretrained)
        training.budget.keep_for_closing(session.closing_passes, settings.is_tight)
        mode = session.mode(session, training)
        if journal.round.searching:
            training.budget.open_search(mode.search_share)
            mode.search()
            store.drop_running()
            training.budget.close_search()
        session.clock.enter("final")
        winner = store.lookup(journal.round.winner or "") or mode.choose_winner()
        _deliver(session, training, mode.finish(winner))


def _plan_once(session: Session, device: Device) -> None:
    journal = session.journal
    if journal.state.plan is None:
        plan, notes = session.mode.plan(replace(session.brief, device=device))
        journal.write(
            replace(journal.state.with_notes(notes) if notes else journal.state, plan=plan)
        )
    if session.settings.max_latency_ms and journal.state.latency is None:
        journal.update(latency=fit_latency(journal.state.task()))


def _deliver(session: Session, training: Training, outcome: final.Outcome) -> None:
    from nas_a3c.run.publish import publish

    store, best, warnings = session.store, outcome.model, list(outcome.warnings)
    published, intact = store.published(), is_whole_archive(session.folder.model)
    if published and (intact or training.memo.weights(published)):
        best = final.preferred(training, published, best)
    if (kept := best == published) and session.journal.round.number > 1:
        session.display.say("Nothing did better than the earlier model, so best.keras stays.")
    if not training.task.named(best.architecture).design.architecture:
        warnings.append("The model has no layers: none with some did better within the limits.")
    if not (kept and intact):
        weights = training.memo.weights(best)
        assert weights is not None
        warnings += publish(
            session, best, weights, training.executor, training.memo.predictions(best)
        )
    for warning in warnings:
        session.display.say(f"Warning: {warning}")
    earlier = store.info.warnings if kept or not published else session.dataset.warnings
    store.update_run(warnings=list(dict.fromkeys([*earlier, *warnings])))
    session.journal.update_round(finished=not outcome.is_unfinished)
