import numpy as np
import pytest

from fakes import LAYERS, FakeScorer, FakeSpace, LayerTask
from nas_a3c.controller.actor import Actor
from nas_a3c.controller.rehearsal import imagine
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.errors import SearchOver
from nas_a3c.layers.choices import architecture_of, format_architecture
from nas_a3c.searchers import make_searcher
from nas_a3c.searchers.environment import Score
from tests.searchers.playing import play

TASK = LayerTask(seed=0)


def make(space=TASK.space, **options):
    return make_searcher(ControllerSettings(**options), space, seed=0)


def mean_score(searcher, epsilon):
    learner, rng = searcher.updates.learner, np.random.default_rng(0)
    paths = imagine(
        Actor(learner.network, learner.snapshot(), rng, 256, epsilon=epsilon), searcher.codec, 256
    )
    return np.mean([TASK(architecture_of(searcher.catalogue.decisions(path))) for path in paths])


class SequenceScorer:
    """Pays for each layer of one sequence that is in its place. It has no memo."""

    CHOICES = (LAYERS[0], LAYERS[3], LAYERS[8], LAYERS[11], LAYERS[12])
    BEST = (LAYERS[3], LAYERS[12], LAYERS[8])

    def __init__(self, episodes):
        self._episodes, self._started = episodes, 0

    def score(self, architecture):
        self._started += not architecture
        if self.progress() > 1:
            raise SearchOver
        return Score(sum(a == b for a, b in zip(architecture, self.BEST, strict=False)) / 3)

    def progress(self):
        return self._started / self._episodes


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_the_policy_learns_a_known_best_sequence(actions):
    searcher = make(
        FakeSpace(3, SequenceScorer.CHOICES), guide=False, actions=actions, greedy_every=50
    )
    *_, last = play(searcher, SequenceScorer(episodes=250))
    assert last.greedy
    assert last.steps[-1].architecture == format_architecture(SequenceScorer.BEST)
    assert (last.deviation is not None) == (actions == "continuous")


@pytest.mark.parametrize(
    ("policy", "update", "actions"),
    [
        ("mlp", "ga3c", "discrete"),
        ("lstm", "a3c", "continuous"),
        ("hierarchical", "a2c", "discrete"),
    ],
)
def test_the_plain_algorithm_beats_random_search(policy, update, actions):
    ours, random = FakeScorer(TASK, children=600), FakeScorer(TASK, children=600)
    episodes = play(make(policy=policy, update=update, actions=actions, guide=False), ours)
    play(make(strategy="random"), random)
    assert ours.best > random.best
    agents = {step.agent for episode in episodes for step in episode.steps} - {None}
    assert agents == ({0, 1, 2} if policy == "hierarchical" else set())


def test_after_a_dozen_guided_episodes_the_actor_proposes_better_than_chance():
    searcher = make()
    episodes = play(searcher, FakeScorer(TASK, children=80))
    assert mean_score(searcher, epsilon=0) > mean_score(searcher, epsilon=1) + 0.1
    assert episodes[0].predicted is None
    assert None not in (episodes[2].predicted, episodes[2].entropy, episodes[2].value_error)


@pytest.mark.parametrize("guide", [True, False])
def test_nothing_is_learned_from_a_greedy_episode(guide):
    searcher = make(guide=guide, greedy_every=1)
    first, *_ = play(searcher, FakeScorer(TASK, children=20))
    assert first.greedy
    assert searcher.updates.learner.version == 0


@pytest.mark.parametrize("steps", [3, 20])
def test_hand_overs_come_every_so_many_steps_across_episodes(steps):
    searcher = make(guide=False, steps_per_update=steps, greedy_every=0)
    play(searcher, SequenceScorer(episodes=15))
    assert searcher.updates.learner.version == 15 * 8 // steps


@pytest.mark.parametrize("guide", [True, False])
def test_the_curriculum_starts_shallow_and_grows_to_the_maximum(guide):
    scorer = FakeScorer(TASK, children=80)
    episodes = play(make(guide=guide, start_depth=2), scorer)
    depths = [np.sum([step.layer != "nothing" for step in each.steps]) for each in episodes]
    assert max(depths[:2]) <= 2
    assert max(depths) > 6
