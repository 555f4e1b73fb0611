"""What proposes architectures: the actor-critic, and the peers that it is measured against."""

from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.search.strategies.base import Strategy
from nas_a3c.search.strategies.peers import Evolution, RandomSearch
from nas_a3c.space.protocol import Space

__all__ = ["Strategy", "make_strategy"]


def make_strategy(settings: ControllerSettings, space: Space, seed: int) -> Strategy:
    """The strategy that the settings name. Keras and Optuna are imported only if it needs them."""
    if settings.strategy == "random":
        return RandomSearch(settings, space, seed)
    if settings.strategy == "evolution":
        return Evolution(settings, space, seed)
    if settings.strategy == "tpe":
        from nas_a3c.search.strategies.tpe import Tpe

        return Tpe(settings, space, seed)
    from nas_a3c.search.strategies.actor_critic import ActorCritic

    return ActorCritic(settings, space, seed)
