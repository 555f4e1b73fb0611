import _thread
import threading

import pytest

from fakes import FakeScorer, LayerTask
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.errors import SearchOver
from nas_a3c.searchers import make_searcher
from nas_a3c.searchers.environment import Score
from nas_a3c.searchers.loop import run_episodes

TASK = LayerTask(seed=0)
PATIENCE = 60


def run(scorer, workers, on_episode=lambda _: None, on_stop=lambda: None, **settings):
    searcher = make_searcher(
        ControllerSettings(**settings or {"strategy": "random"}), TASK.space, 0
    )
    run_episodes(searcher, scorer, workers=workers, on_episode=on_episode, on_stop=on_stop)


class BlockingScorer:
    """Blocks until stopped. The last of three workers to arrive first calls `trouble`."""

    def __init__(self, trouble):
        self.stopped, self.released = threading.Event(), []
        self._arrived, self._trouble = threading.Barrier(3), trouble

    def score(self, architecture):
        if self._arrived.wait(PATIENCE) == 0:
            self._trouble()
        self.released.append(self.stopped.wait(PATIENCE))
        raise SearchOver

    def progress(self):
        return 0.0


@pytest.mark.parametrize("update", ["a3c", "a2c", "ga3c"])
def test_an_exception_in_one_worker_stops_the_others_and_reaches_the_caller(update):
    scorer = BlockingScorer(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(scorer, lambda: 3, on_stop=scorer.stopped.set, update=update)
    assert scorer.released == [True, True]


def test_an_interrupt_stops_every_worker():
    all_playing = threading.Event()
    scorer = BlockingScorer(all_playing.set)

    def workers():
        # Between polls: a thread that is interrupted while it starts ends, but cannot be joined.
        if all_playing.is_set() and threading.current_thread() is threading.main_thread():
            _thread.interrupt_main()
        return 3

    with pytest.raises(KeyboardInterrupt):
        run(scorer, workers, on_stop=scorer.stopped.set)
    assert scorer.released == [True, True, True]


def test_the_number_of_workers_follows_the_callers_wish():
    wish, seen = [1], []

    def on_episode(episode):
        seen.append(episode.worker)
        if len(seen) == 3:
            wish[0] = 3
        elif set(seen) == {0, 1, 2} and wish[0] == 3:
            wish[0] = 1
            seen.append("shrunk")
        elif "shrunk" in seen[:-20]:
            scorer.children = 1

    scorer = FakeScorer(TASK, children=10**6)
    run(scorer, lambda: wish[0], on_episode)
    after = seen[seen.index("shrunk") + 1 :]
    assert seen[:3] == [0, 0, 0]
    assert after.count(1) <= 1 and after.count(2) <= 1


def test_a_lost_episode_is_not_reported_and_the_search_goes_on():
    faults, episodes = [Score(None, lost=True)] * 3, []
    scorer = FakeScorer(lambda layers: faults.pop() if layers and faults else TASK(layers), 40)
    run(scorer, lambda: 1, episodes.append)
    assert len(scorer.scores) == 40
    assert {len(episode.steps) for episode in episodes} == {8}
