"""A whole run, from top to bottom: the plan, the starts, the episodes, the winner, the model.

Each stage stores what it has decided, so after any interruption this same function goes on.
"""

import gc
import importlib
import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from threadpoolctl import threadpool_limits

from nas_a3c.errors import SearchOver
from nas_a3c.evaluator import hardware
from nas_a3c.evaluator.device import Device
from nas_a3c.executors import trainers
from nas_a3c.export.latency import fit_latency
from nas_a3c.files import is_whole_archive
from nas_a3c.run import episodes, ladder
from nas_a3c.run.mode import Mode, Outcome
from nas_a3c.run.monitor import monitored
from nas_a3c.run.planning import Planner, replanned
from nas_a3c.run.session import Session

log = logging.getLogger(__name__)


def conduct(session: Session, kind: type[Mode], client: Any = None) -> None:
    """Take a run to its end, on this machine's trainers or on those of a Dask `client`."""
    with monitored(session), _trainers(session, kind, client):
        session.budget.keep_for_closing(session.problem.closing_passes, session.settings.is_tight)
        mode, journal = kind(session), session.journal
        if journal.round.searching:
            session.budget.open_search(mode.search_share)
            with suppress(SearchOver):
                mode.score_starts()
                for moves in mode.moves():
                    episodes.play(session, moves)
            session.store.drop_running()
            journal.update_round(searching=False)
        session.clock.enter("final")
        winner = session.store.lookup(journal.round.winner or "") or mode.winner()
        _deliver(session, outcome := mode.finish(winner))
        if not outcome.is_unfinished:
            _offer(session, mode)
            journal.update_round(finished=True)


@contextmanager
def _trainers(session: Session, kind: type[Mode], client: Any) -> Iterator[None]:
    """Start the trainers, and plan for them. They are timed unless their kind has been before."""
    settings, journal, display = session.settings, session.journal, session.display
    count = settings.workers or kind.trainers
    if settings.device == "auto" and not kind.suits_gpus(session.problem):
        settings = settings.model_copy(update={"device": "cpu"})
    with ExitStack() as stack:
        executor = trainers.start(settings, session.dataset, count, display, client)
        stack.enter_context(closing(executor))
        # These imports overlap with the trainers' own, and end before the trainers are timed.
        hardware.leave_gpu_memory()
        importlib.import_module("nas_a3c.run.publish")
        stack.enter_context(importlib.import_module("nas_a3c.autodiff").on_the_cpu())
        stack.enter_context(threadpool_limits(1))
        gc.freeze()
        stack.callback(gc.unfreeze)

        def measure(timed: bool) -> Device:
            found = trainers.wake(executor, settings, count, timed, display)
            session.store.update_run(device=", ".join(sorted({each.device for each in found})))
            return Device.measured(found, is_local=client is None)

        old, is_timed = journal.state.plan, journal.round.seconds is not None
        device = measure(is_due := is_timed and not (old and old.device.is_timed))
        if old is None or is_due:
            _plan(session, kind, device)
        elif bool(old.device.gpus) != bool(device.gpus):
            _plan(session, kind, measure(is_timed))
        elif journal.round.searching:  # The round may have been given more time.
            _plan(session, kind, old.device)
        display.say(f"Training on {session.store.info.device}, {executor.capacity()} at a time.")
        session.attach(executor)
        if settings.max_latency_ms and journal.state.latency is None:
            journal.update(latency=fit_latency(session.task, settings.is_tight))
        yield


def _plan(session: Session, kind: type[Mode], device: Device) -> None:
    """Store a plan for this round. On the same device as before, children train as they did."""
    journal, old = session.journal, session.journal.state.plan
    planner = Planner(session.problem, device, journal.round.length, is_first=old is None)
    new, notes = kind.plan(planner)
    with session.store.transaction():
        journal.update(plan=replanned(old, new) if old else new)
        if notes and (old is None or (notes.follows_the_device and old.device != device)):
            journal.note(type(notes), **notes.model_dump(exclude_unset=True))


def _deliver(session: Session, outcome: Outcome) -> None:
    from nas_a3c.run.publish import publish

    store, warnings = session.store, list(outcome.warnings)
    published, is_intact = store.published(), is_whole_archive(session.folder.model)
    is_usable = published and (is_intact or session.cache.get(published.key))
    best = ladder.best_model(session, outcome, published if is_usable else None)
    if best == published and session.journal.round.number > 1:
        session.display.say("Nothing did better than the earlier model, so best.keras stays.")
    elif best not in (outcome.model, published):
        warnings.append(
            "The finished model validated clearly worse than one from the search, "
            "which is used in its place."
        )
    if not session.network(best).design.architecture:
        warnings.append("The model has no layers: none with some did better within the limits.")
    if not (best == published and is_intact):
        warnings += publish(session, best)
    for warning in warnings:
        session.display.say(f"Warning: {warning}")
    earlier = store.info.warnings if published in (best, None) else session.dataset.warnings
    store.update_run(warnings=list(dict.fromkeys([*earlier, *warnings])))
    session.journal.update_round(delivered=session.journal.round.delivered or session.clock.spent)


def _offer(session: Session, mode: Mode) -> None:
    session.budget.keep_only_for_the_report()
    try:
        if model := session.store.published():
            mode.offer(model)
    except Exception as error:  # The run has its model, and must end with it.
        log.exception("The smaller models failed.")
        session.warn(f"No smaller model could be carved. {error}")
