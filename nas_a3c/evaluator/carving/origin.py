"""The weights that a tuning began with, which its last step goes some of the way back to.

A backbone that is tuned on few examples then forgets less (Wortsman et al., 2022).
"""

import numpy as np

from nas_a3c.evaluator.builder import OPTIMISER, Weights
from nas_a3c.evaluator.carving.weights import by_node, numbered
from nas_a3c.evaluator.spec import BACKBONE_TUNING, rate_share
from nas_a3c.space.network import Network

MOST_RETURN, RETURN_EPOCHS = 0.2, 40
"""A whole backbone goes this share of the way back after so many epochs, and less after fewer."""
_KEPT = f"{OPTIMISER}/origin/"


def kept(stored: Weights, is_checkpoint: bool) -> Weights:
    """Return the origin under the names that checkpoints carry it by."""
    carried = {name: each for name, each in stored.items() if name.startswith(_KEPT)}
    own = {_KEPT + name: each for name, each in numbered(by_node(stored)).items()}
    return carried if is_checkpoint and carried else own


def drawn_back(network: Network, tuned: Weights, origin: Weights, epochs: float) -> Weights:
    """Blend tuned weights with their origin. A child that lost much had less to forget."""
    intact = BACKBONE_TUNING / rate_share(network)
    share = np.float32(MOST_RETURN * min(1, epochs / RETURN_EPOCHS) * intact)
    return {name: each + share * (origin[_KEPT + name] - each) for name, each in tuned.items()}
