"""Episodes in the space of edits, with scores from a formula."""

import zlib

import numpy as np
import pytest

from fakes import FakeScorer
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.searchers import make_searcher
from nas_a3c.space.moves.editing import EditingSpace
from tests.searchers.playing import play
from tests.space.test_editing import CAP, start

SPACE = EditingSpace(start((32, 32, 3)), [CAP])
OPTIONS = {
    **{name: {"strategy": name} for name in ("random", "evolution", "tpe")},
    "guided": {},
    "plain": {"guide": False},
    "gaussian lstm": {"actions": "continuous", "policy": "lstm"},
}


def score(edits):
    """About a third of the edits gain."""
    return 0.6 + sum(zlib.crc32(str(edit).encode()) % 60 - 40.5 for edit in edits) / 1000


def make(**options):
    return make_searcher(ControllerSettings(rehearsals=1, rehearsal_batch=8, **options), SPACE, 0)


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_an_episodes_rewards_sum_to_its_last_score_minus_its_first(options):
    episodes = play(make(**options), FakeScorer(score, children=15))
    assert any(sum(step.reward != 0 for step in each.steps) > 1 for each in episodes)
    for episode in episodes:
        rewards = [step.reward for step in episode.steps]
        assert sum(rewards) == pytest.approx(episode.steps[-1].score - 0.6)
        assert min(rewards[:-1], default=0) >= 0  # it ends at its first loss


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_an_edit_that_lost_is_not_tried_again(options):
    episodes = play(make(**options), FakeScorer(score, children=15))
    lost = [each.steps[-1].architecture for each in episodes if each.steps[-1].reward < 0]
    assert len(lost) == len(set(lost)) > 3


def test_an_episode_that_made_all_its_edits_is_not_played_again():
    episodes = play(make(guide=False), FakeScorer(lambda edits: len(edits) / 10, children=40))
    full = [each.steps[-1].architecture for each in episodes if each.steps[-1].score == 0.2]
    assert len(full) == len(set(full)) > 20


@pytest.mark.parametrize("guide", [False, True])
def test_a_real_reward_changes_the_actors_weights(guide):
    def actor_after(scale):
        # The scores rank alike at any scale, so the guide's model cannot tell the two runs apart.
        searcher = make(guide=guide, epsilon=0)
        play(searcher, FakeScorer(lambda edits: 0.6 + scale(score(edits) - 0.6), children=10))
        learner = searcher.updates.learner
        return learner.snapshot().weights[: learner.network.part_sizes[0]]

    assert np.array_equal(actor_after(float), actor_after(float))
    assert not np.allclose(actor_after(float), actor_after(np.cbrt), atol=1e-4)
