"""A space as arrays and indices, which searchers can handle in batches."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nas_a3c.layers.choices import NOTHING, Architecture, Choice, Decisions, Value
from nas_a3c.space.decisions import Refining, Space

Path = tuple[int, ...]
"""A path gives decisions as indices into each step's choices."""

Key = tuple[int, ...]
"""A key has an index for each step: the layers as early as possible, and `ABSENT` elsewhere."""

ABSENT = -1


@dataclass(frozen=True)
class Attribute:
    """One way in which a step's choices differ: their kind, or an option."""

    name: str
    values: tuple[Value, ...]
    ordered: bool


class Menu:
    """The choices of one step, described by their attributes. The first of those is the kind.

    Choices that lie on a scale have one attribute, which is their place on it.
    """

    def __init__(self, choices: Sequence[Choice], is_scale: bool = False) -> None:
        self.choices = tuple(choices)
        self.index = {layer: index for index, layer in enumerate(self.choices)}
        self.nothing = self.index.get(NOTHING)
        described: list[dict[str, Value]] = [
            {"": place} if is_scale else {"": layer.kind, **dict(layer.options)}
            for place, layer in enumerate(self.choices)
        ]
        self.attributes = [
            _attribute(name, (layer[name] for layer in described if name in layer))
            for name in sorted({name for layer in described for name in layer})
        ]
        self.levels = np.array([self._levels_of(layer) for layer in described])
        """For each choice and attribute, the place of its value, or `ABSENT`."""

    def _levels_of(self, layer: dict[str, Value]) -> list[int]:
        return [
            attribute.values.index(layer[attribute.name]) if attribute.name in layer else ABSENT
            for attribute in self.attributes
        ]

    def encodings(self, *, use_order: bool) -> list[np.ndarray]:
        """Encode each attribute with a row for each choice: one-hot, or its rank in (-1, 1).

        The rows of choices that lack the attribute are zero.
        """
        blocks = []
        for attribute, levels in zip(self.attributes, self.levels.T, strict=True):
            count = len(attribute.values)
            if attribute.ordered and use_order:
                rows = ((2 * np.arange(count) + 1) / count - 1)[:, None]
            else:
                rows = np.eye(count)
            blocks.append((rows[levels] * (levels != ABSENT)[:, None]).astype(np.float32))
        return blocks


def _attribute(name: str, found: Iterable[Value]) -> Attribute:
    values = list(dict.fromkeys(found))
    ordered = not any(isinstance(value, str) for value in values)
    return Attribute(name, tuple(sorted(values) if ordered else values), ordered)


class Catalogue:
    """The menus of a space, and the paths through them. Safe to share between threads."""

    def __init__(self, space: Space) -> None:
        self.depth, self.stops_at_loss = space.depth, space.stops_at_loss
        self.is_refining = isinstance(space, Refining) and space.is_refining
        offers = [tuple(space.choices(step)) for step in range(space.depth)]
        menus = {offer: Menu(offer, self.is_refining) for offer in set(offers)}
        self.menus = [menus[offer] for offer in offers]
        # Stored controllers hold this hash, of a text in which a choice is written as a Layer.
        listed = repr(offers).replace("Choice(", "Layer(")
        self.fingerprint = hashlib.sha256(listed.encode()).hexdigest()
        self._allowed = lru_cache(maxsize=20_000)(lambda path: space.allowed(self.decisions(path)))
        self.key = lru_cache(maxsize=2_000)(self._key)
        self._can_skip = any(menu.nothing is not None for menu in self.menus)

    def decisions(self, path: Sequence[int]) -> Decisions:
        return tuple(menu.choices[index] for menu, index in zip(self.menus, path, strict=False))

    def allowed(self, path: Path, depth_limit: int | None = None) -> np.ndarray:
        """Mask the choices that may follow. Past `depth_limit` steps, only `NOTHING` if it may."""
        mask = self._allowed(path)
        nothing = self.menus[len(path)].nothing
        if depth_limit is None or len(path) < depth_limit or nothing is None or not mask[nothing]:
            return mask
        return np.arange(len(mask)) == nothing

    def allowed_after(self, paths: np.ndarray, depth_limit: int | None = None) -> np.ndarray:
        """Mask the choices that may follow each row of `paths`."""
        if self.is_refining:
            return np.tile(self.allowed((0,) * paths.shape[1], depth_limit), (len(paths), 1))
        return np.array([self.allowed(tuple(path), depth_limit) for path in paths.tolist()])

    def can_add(self, path: Path) -> bool:
        """Whether any later step offers more than `NOTHING`."""
        for menu in self.menus[len(path) :]:
            if menu.nothing is None or self.allowed(path).sum() > 1:
                return True
            path += (menu.nothing,)
        return False

    def _key(self, path: Path) -> Key:
        """Make a key that is equal for all paths that differ only in where they add nothing."""
        moved = self.key_of(self.decisions(path)) if self._can_skip else None
        return moved or path + (ABSENT,) * (self.depth - len(path))

    def key_of(self, architecture: Architecture) -> Key | None:
        """Find an architecture's key, or None if this space does not offer its layers."""
        waiting = [layer for layer in reversed(architecture) if layer.kind != NOTHING.kind]
        key = []
        for menu in self.menus:
            index = menu.index.get(waiting[-1], ABSENT) if waiting else ABSENT
            if index != ABSENT:
                waiting.pop()
            elif waiting and menu.nothing is None:
                return None
            key.append(index)
        return None if waiting else tuple(key)

    def repair(self, wanted: Sequence[int], rng: np.random.Generator) -> Path:
        """Follow `wanted`, a path or a key, with a random choice wherever it is not allowed."""
        path: Path = ()
        for menu, wish in zip(self.menus, wanted, strict=True):
            mask = self.allowed(path)
            index = menu.nothing if wish == ABSENT else wish
            if index is None or not mask[index]:
                index = int(rng.choice(np.flatnonzero(mask)))
            path += (index,)
        return path
