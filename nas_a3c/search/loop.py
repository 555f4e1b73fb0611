"""The search loop: worker threads play episodes until the budget or the space is used up.

What a worker does in an episode is its strategy's affair; `strategies/actor_critic.py` has the
default's.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace

from nas_a3c.records import Episode
from nas_a3c.search.environment import EpisodeLost
from nas_a3c.search.scorer import Scorer, SearchOver
from nas_a3c.search.strategies import Strategy

POLL_SECONDS = 0.1
"""How soon a new worker starts after `workers()` has grown."""

MOST_WORKERS = 4096


def run_episodes(
    strategy: Strategy,
    scorer: Scorer,
    *,
    workers: Callable[[], int],
    on_episode: Callable[[Episode], None],
    on_stop: Callable[[], None],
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
        env = strategy.environment(scorer)
        with strategy.player(env) as play:
            while worker in wanted():
                started = time.perf_counter() - env.waited
                try:
                    episode = play(strategy.next_turn())
                except EpisodeLost:
                    continue
                except SearchOver:
                    over.set()
                    return
                seconds = time.perf_counter() - env.waited - started
                with reporting:
                    on_episode(replace(episode, worker=worker, controller_seconds=seconds))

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
