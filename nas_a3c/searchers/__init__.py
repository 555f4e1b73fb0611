"""What proposes architectures, and the loop that asks for proposals and tells how they did."""

import pkgutil

from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.searchers.base import Searcher
from nas_a3c.space.decisions import Space

__all__ = ["Searcher", "make_searcher"]

SEARCHERS = {
    "actor-critic": "actor_critic:ActorCritic",
    "random": "peers:RandomSearch",
    "evolution": "peers:Evolution",
    "tpe": "tpe:Tpe",
}
"""Each `--strategy` is named here and not imported, as some need Keras or Optuna."""


def make_searcher(settings: ControllerSettings, space: Space, seed: int) -> Searcher:
    kind = pkgutil.resolve_name(f"{__name__}.{SEARCHERS[settings.strategy]}")
    return kind(settings, space, seed)
