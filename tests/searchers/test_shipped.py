"""The shipped policy, on made-up gains."""

from collections import Counter

import numpy as np
import pytest

from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.files import pack, unpack
from nas_a3c.inputs import InputSpec
from nas_a3c.searchers.environment import Score, SearchEnv
from nas_a3c.searchers.loop import play_episode
from nas_a3c.searchers.shipped import SHIPPED, ShippedPolicy
from nas_a3c.space.moves import observations
from nas_a3c.space.moves.branching import BranchSpace, default_branches, front_ends
from nas_a3c.space.moves.observations import BranchObserver

INPUTS = InputSpec((128, 1), "float32", "none")
VIEWS = front_ends(128, None)[0]
SPACE = BranchSpace(INPUTS, VIEWS, [16], lambda branch: 0.2)


class Favouring:
    """Branches on one front end gain, and all others lose."""

    def __init__(self, kind):
        self.kind, self.observer, self.rng = kind, BranchObserver(SPACE), np.random.default_rng(0)
        self.observer.keep(dict.fromkeys(default_branches(INPUTS, VIEWS, 16)[:6], 0.0), 0.7)

    def score(self, architecture):
        if not architecture:
            return Score(0.0, cached=True)
        gain = self.rng.normal(0.02 if architecture[0].kind == self.kind else -0.02, 0.005)
        self.observer.record(SPACE.branch(architecture), gain)
        return Score(gain)


def search(kind, episodes=30, weights=SHIPPED, **settings):
    scorer = Favouring(kind)
    searcher = ShippedPolicy(
        ControllerSettings(guide=False, **settings), scorer.observer, 0, weights
    )
    environment = SearchEnv(searcher.catalogue, scorer, 0.05)
    turns = (searcher.next_turn(0, 0.0) for _ in range(episodes))
    return searcher, [play_episode(searcher, environment, turn) for turn in turns]


def test_the_shipped_weights_are_small_and_were_trained_on_this_space():
    """After a change of the space, run `benchmarks.policy.record` and `train` again."""
    assert str(unpack(SHIPPED.read_bytes())["space"]) == observations.fingerprint()
    assert SHIPPED.stat().st_size < 1_000_000


def test_weights_of_another_space_are_not_used(tmp_path):
    stale = unpack(SHIPPED.read_bytes()) | {"space": np.array("other")}
    (tmp_path / "stale.npz").write_bytes(pack(stale))
    searcher, (episode,) = search("slope", episodes=1, weights=tmp_path / "stale.npz")
    assert not searcher.is_trained
    assert episode.steps[0].preference < 0.1


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
@pytest.mark.parametrize("kind", ["slope", "envelope"])
def test_with_frozen_weights_its_next_choice_follows_the_rewards_so_far(kind, actions):
    _, episodes = search(kind, actions=actions, freeze_controller=True)
    views = Counter(each.steps[0].layer.partition("(")[0] for each in episodes[10:])
    assert views[kind] >= views.total() / 2  # Chance would give it a fifth at most.


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
@pytest.mark.parametrize("is_frozen", [False, True])
def test_real_rewards_change_its_weights_unless_it_is_frozen(is_frozen, actions):
    searcher, _ = search("slope", episodes=3, actions=actions, freeze_controller=is_frozen)
    before, after = unpack(SHIPPED.read_bytes())["weights"], unpack(searcher.state())["weights"]
    assert np.isfinite(after).all()
    assert np.array_equal(before, after) == is_frozen


def test_its_state_carries_over_to_a_search_of_other_signals():
    learned, _ = search("slope", episodes=2)
    inputs = InputSpec((8000, 1), "float32", "none", rate=8000)
    space = BranchSpace(inputs, front_ends(8000, 8000)[0], [8, 32], lambda branch: 0.2)
    other = ShippedPolicy(ControllerSettings(guide=False), BranchObserver(space), 1)
    other.restore(learned.state())
    assert np.array_equal(*(unpack(each.state())["weights"] for each in (learned, other)))
