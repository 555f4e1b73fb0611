"""The two action kinds: how a policy sees the layers so far, and how its action becomes one."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from gymnasium import spaces

from nas_a3c.space.catalogue import ABSENT, Catalogue, Menu


class Codec(ABC):
    """Encodes batches of `paths`, with a row for each episode and a column for each step taken."""

    action_space: spaces.Discrete | spaces.Box

    def __init__(self, catalogue: Catalogue, *, use_order: bool) -> None:
        self.catalogue = catalogue
        self._codes = [np.hstack(menu.encodings(use_order=use_order)) for menu in catalogue.menus]
        self._starts = np.cumsum([catalogue.depth + 1, *(code.shape[1] for code in self._codes)])
        self.observation_space = spaces.Box(-1.0, 1.0, (int(self._starts[-1]),))

    def observe(self, paths: np.ndarray) -> np.ndarray:
        """Encode the number of the step, one-hot, and then each layer so far."""
        observations = np.zeros((len(paths), self._starts[-1]), np.float32)
        observations[:, paths.shape[1]] = 1
        for step, chosen in enumerate(paths.T):
            observations[:, self._starts[step] : self._starts[step + 1]] = self._codes[step][chosen]
        return observations

    @abstractmethod
    def action_masks(self, allowed: np.ndarray) -> np.ndarray | None:
        """The actions that a policy may take, or None if it may take any."""

    @abstractmethod
    def decode(self, step: int, actions: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """The choice that each action stands for. It is always an allowed one."""


class DiscreteCodec(Codec):
    """An action is the index of a choice, and each attribute of a layer is seen one-hot."""

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__(catalogue, use_order=False)
        self._width = max(len(menu.choices) for menu in catalogue.menus)
        self.action_space = spaces.Discrete(self._width)

    def action_masks(self, allowed: np.ndarray) -> np.ndarray:
        masks = np.zeros((len(allowed), self._width), dtype=bool)
        masks[:, : allowed.shape[1]] = allowed
        return masks

    def decode(self, step: int, actions: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        distances = np.abs(np.arange(allowed.shape[1]) - actions[:, None])
        return np.where(allowed, distances, np.inf).argmin(axis=1)


class ContinuousCodec(Codec):
    """An action is a point in [-1, 1]^n, rounded to the nearest allowed layer.

    An ordered option takes one dimension, cut into equal parts. The kind and each unordered
    option take one for every value, and the highest wins.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__(catalogue, use_order=True)
        self.action_space = spaces.Box(-1.0, 1.0, (max(code.shape[1] for code in self._codes),))
        self._encodings = [menu.encodings(use_order=True) for menu in catalogue.menus]

    def action_masks(self, allowed: np.ndarray) -> None:
        return None

    def decode(self, step: int, actions: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        menu, encodings = self.catalogue.menus[step], self._encodings[step]
        parts = np.split(actions, np.cumsum([block.shape[1] for block in encodings]), axis=1)
        # The squared distance to each choice, less the action's own length.
        distances = [
            (block**2).sum(axis=1) - 2 * part @ block.T
            for part, block in zip(parts, encodings, strict=False)
        ]
        return nearest(menu, np.stack(distances, axis=-1), allowed)


def nearest(menu: Menu, distances: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Pick the allowed choice of the nearest kind whose options are nearest.

    `distances` is indexed by episode, choice and attribute. Kinds are compared first because
    they have different numbers of options.
    """
    kinds = menu.levels[:, 0]
    kind = kinds[np.where(allowed, distances[..., 0], np.inf).argmin(axis=1)]
    by_options = (distances * (menu.levels != ABSENT))[..., 1:].sum(axis=-1)
    return np.where(allowed & (kinds == kind[:, None]), by_options, np.inf).argmin(axis=1)


CODECS: dict[str, Callable[[Catalogue], Codec]] = {
    "discrete": DiscreteCodec,
    "continuous": ContinuousCodec,
}
