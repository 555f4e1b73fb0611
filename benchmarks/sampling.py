"""Networks that no search has chosen, for the benchmarks that judge one."""

import numpy as np

from nas_a3c.space.layers import Architecture, architecture_of
from nas_a3c.space.networks import NetworkSpace

SEED = 0


def sample(space: NetworkSpace, count: int) -> list[Architecture]:
    """Different whole networks. Each decision is uniform over what the space offers."""
    rng, networks = np.random.default_rng(SEED), {}
    while len(networks) < count:
        decisions = ()
        for step in range(space.depth):
            index = rng.choice(np.flatnonzero(space.allowed(decisions)))
            decisions += (space.choices(step)[index],)
        networks[architecture_of(decisions)] = None
    return list(networks)
