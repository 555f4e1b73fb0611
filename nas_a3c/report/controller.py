"""What the controller did, and whether that was more than chance."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from nas_a3c import text
from nas_a3c.records import Episode, Step
from nas_a3c.report.carving import is_carved
from nas_a3c.report.findings import Verdict

FEWEST_EPISODES = 30
NEARLY_UNIFORM = 0.15
"""A step's `preference` below this is hardly to be told from chance."""
FEWEST_TIMES, MOST_FAVOURITES = 3, 8


@dataclass(frozen=True)
class Favourite:
    step: int
    action: str
    times: int
    probability: float
    chance: float
    """The probability that a uniform policy would have given the action."""


def is_free(step: Step) -> bool:
    """Tell whether a policy drew the step from more than one action."""
    return step.probability is not None and (step.offered or 0) > 1


def rewards(episodes: Sequence[Episode]) -> dict[int, float]:
    """Return what each episode earned, by episode from 1."""
    return {n: sum(step.reward for step in each.steps) for n, each in enumerate(episodes, start=1)}


def preferences(episodes: Sequence[Episode]) -> dict[int, float]:
    """Return the mean preference of each episode's free decisions, by episode from 1."""
    found = ([s.preference or 0 for s in each.steps if is_free(s)] for each in episodes)
    return {number: fmean(own) for number, own in enumerate(found, start=1) if own}


def forecasts(episodes: Sequence[Episode]) -> list[tuple[float, float]]:
    """Pair what the critic expected at each episode's start with what it then earned.

    A screened episode is left out, as its critic predicted the guide's reward.
    """
    firsts = (each.steps[0] for each in episodes if each.steps and each.predicted is None)
    return [(s.value, s.outcome) for s in firsts if s.value is not None and s.outcome is not None]


def guide_results(episodes: Sequence[Episode]) -> list[tuple[float, float]]:
    """Pair each of the guide's predictions with the score that was then measured."""
    return [
        (episode.predicted, score)
        for episode in episodes
        if episode.predicted is not None
        and episode.steps
        and (score := episode.steps[-1].score) is not None
    ]


def favourites(episodes: Sequence[Episode]) -> list[Favourite]:
    """List the actions that the policy took often, at 1.5 times their share or more.

    A carving episode keeps most of an earlier one's decisions, which shows no preference.
    """
    taken = defaultdict(list)
    for episode in episodes:
        for number, step in enumerate(episode.steps, start=1):
            if is_free(step) and not is_carved(step.architecture):
                taken[number, step.layer].append((step.probability or 0, 1 / (step.offered or 1)))
    found = [
        Favourite(*key, len(own), *np.mean(own, axis=0).tolist()) for key, own in taken.items()
    ]
    clear = [e for e in found if e.times >= FEWEST_TIMES and e.probability >= 1.5 * e.chance]
    most = sorted(clear, key=lambda each: -each.times)[:MOST_FAVOURITES]
    return sorted(most, key=lambda each: each.step)


def verdict(episodes: Sequence[Episode], strategy: str, origin: str | None) -> Verdict:
    """`origin` is what the policy started from, where the run recorded that."""
    played = f"This search finished {text.plural(len(episodes), 'episode')}"
    if strategy != "actor-critic" or not episodes:
        return Verdict("No policy took part in this search.", f"{played}.")
    if not (found := list(preferences(episodes).values())):
        why = "The guide screened them" if guide_results(episodes) else "None has probabilities"
        return Verdict("The policy's own decisions are not on record.", f"{played}. {why}.")
    late = fmean(found[-math.ceil(len(found) / 3) :])
    evidence = (
        f"{played}. In the last third, the policy was {late:.0%} of the way from uniform to "
        f"certain. {_of_the_critic(forecasts(episodes))}"
    )
    if screened := len(guide_results(episodes)):
        evidence += f" The guide picked {screened:,} of the episodes from the policy's rehearsals."
    if origin not in (None, "nothing"):
        return Verdict(f"The policy started from {origin}.", evidence)
    if len(episodes) < FEWEST_EPISODES:
        return Verdict("Too few episodes to learn from.", evidence)
    if late < NEARLY_UNIFORM:
        return Verdict("The policy still chooses about as chance would.", evidence)
    return Verdict("The policy has formed preferences.", evidence)


def _of_the_critic(pairs: Sequence[tuple[float, float]]) -> str:
    if len(pairs) < FEWEST_EPISODES or not np.ptp(pairs, axis=0).all():
        return "There is too little to judge the critic by."
    correlation = np.corrcoef(np.transpose(pairs))[0, 1]
    how = "follow" if correlation > 2 / math.sqrt(len(pairs)) else "do not clearly follow"
    return f"The critic's predictions {how} the returns, with a correlation of {correlation:.2f}."
