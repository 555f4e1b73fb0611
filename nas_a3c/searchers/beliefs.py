"""What a policy thought at each decision, for an episode's record."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nas_a3c.controller.actor import Actor
from nas_a3c.controller.learner import Update
from nas_a3c.records import Episode


class Belief(NamedTuple):
    """What the policy thought at one decision, under the names that `Step` has."""

    probability: float
    offered: int
    preference: float
    value: float


def belief_of(
    actor: Actor,
    decode: Callable[[np.ndarray], np.ndarray],
    allowed: np.ndarray,
    chosen: int,
    *,
    step: int = -1,
    row: int = 0,
    kept: int | None = None,
    unit: float = 1.0,
) -> Belief:
    """Describe one of the actor's steps. `decode` turns actions into places among the choices.

    `kept` is the choice that stands where the policy is not asked.
    """
    actions, shares = actor.distribution.outcomes(actor.parameters[step][row])
    chances = np.bincount(decode(actions), shares, len(allowed))[: len(allowed)]
    even = allowed / allowed.sum()
    drawn = (1 - actor.epsilon) * chances[chosen] + actor.epsilon * even[chosen]
    probability = actor.asking * drawn + (1 - actor.asking) * (chosen == kept)
    preference = np.abs(chances - even).sum() / 2
    value = unit * float(actor.values[step][row])
    return Belief(min(1.0, float(probability)), int(allowed.sum()), float(preference), value)


def annotated(
    episode: Episode,
    beliefs: Sequence[Belief],
    outcomes: Sequence[float],
    actor: Actor,
    update: Update | None,
    row: int = 0,
) -> Episode:
    """Add the beliefs, the returns, and the figures of the actor that played it in this row."""
    agents = (int(each[row]) if actor.has_agents else None for each in actor.agents)
    steps = tuple(
        replace(step, **belief._asdict(), outcome=outcome, agent=next(agents))
        for step, belief, outcome in zip(episode.steps, beliefs, outcomes, strict=True)
    )
    episode = replace(episode, steps=steps, entropy=actor.entropy, deviation=actor.deviation)
    return replace(episode, **vars(update)) if update else episode
