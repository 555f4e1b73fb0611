"""The search loop: worker threads ask, play and tell until the budget or the space is used up."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace

from nas_a3c.errors import SearchOver
from nas_a3c.records import Episode, Step
from nas_a3c.searchers.base import Result, Searcher, Turn
from nas_a3c.searchers.environment import EpisodeLost, Scorer, SearchEnv

POLL_SECONDS = 0.1
"""A new worker starts this soon after `workers()` has grown."""

MOST_WORKERS = 4096

OnStep = Callable[[Turn, Sequence[Step]], None]
"""This is told an episode's steps so far, after each of them."""


def play_episode(
    searcher: Searcher, env: SearchEnv, turn: Turn, on_step: OnStep | None = None
) -> Episode:
    """Ask, play and tell. `EpisodeLost` and `SearchOver` pass through once the scores are told."""
    if (proposal := searcher.ask(turn)) is None:
        raise SearchOver
    reward, over = 0.0, False
    try:
        env.reset(options={"start": proposal.start})
        while not over:
            _, reward, over, _, _ = env.step(proposal.choose(env.path, reward))
            if on_step:
                on_step(turn, env.steps)
    finally:
        result = Result(proposal, tuple(env.steps), env.scores, env.dead_end, env.novel, over)
        episode = searcher.tell(result)
    return episode


def run_episodes(
    searcher: Searcher,
    scorer: Scorer,
    *,
    workers: Callable[[], int] = lambda: 1,
    on_step: OnStep | None = None,
    on_episode: Callable[[Episode], None] = lambda episode: None,
    on_stop: Callable[[], None] = lambda: None,
) -> None:
    """Keep `workers()` episodes in flight, and at least one, until the search is over.

    `on_episode` is called for one finished episode at a time. If a worker raises, or this thread
    is interrupted, `on_stop` must make blocked calls of the scorer raise `SearchOver`; the error
    is raised here once all workers have ended.
    """
    over = threading.Event()
    reporting = threading.Lock()

    def wanted() -> range:
        return range(0 if over.is_set() else max(1, workers()))

    def work(worker: int) -> None:
        env = SearchEnv(searcher.catalogue, scorer, searcher.settings.failure_penalty)
        with searcher.seat():
            while worker in wanted():
                started = time.perf_counter() - env.scorer_seconds
                try:
                    turn = searcher.next_turn(worker, scorer.progress())
                    episode = play_episode(searcher, env, turn, on_step)
                except EpisodeLost:
                    continue
                except SearchOver:
                    over.set()
                    return
                seconds = time.perf_counter() - env.scorer_seconds - started
                with reporting:
                    on_episode(replace(episode, controller_seconds=seconds))

    running: dict[int, Future[None]] = {}
    with ThreadPoolExecutor(MOST_WORKERS, thread_name_prefix="worker") as threads:
        try:
            while running or not over.is_set():
                for worker in set(wanted()) - set(running):
                    running[worker] = threads.submit(work, worker)
                wait(running.values(), POLL_SECONDS, FIRST_COMPLETED)
                for worker in [worker for worker, job in running.items() if job.done()]:
                    running.pop(worker).result()
        except BaseException:
            over.set()
            on_stop()
            raise
