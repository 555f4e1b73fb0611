"""A backbone's features of the training and validation images, computed once and kept on disk."""

import math
import statistics
from functools import lru_cache

import numpy as np

from nas_a3c.backbones.pretrained import Pretrained
from nas_a3c.datasets import Dataset
from nas_a3c.evaluator.examples import Examples
from nas_a3c.evaluator.jobs import Embed
from nas_a3c.executors import Executor
from nas_a3c.executors.calls import run_with_retry
from nas_a3c.files import pack, unpack
from nas_a3c.layers.cost import pair
from nas_a3c.space.network import Network
from nas_a3c.store import WeightCache

FIRST_IMAGES = 16
"""Enough to price a backbone by."""
CHUNK_SECONDS = 12.0
"""The most work that a kill can cost."""
MOST_IMAGES = 20_000


class Features:
    """Of one network, for the leading examples."""

    def __init__(
        self,
        network: Network,
        pretrained: Pretrained,
        dataset: Dataset,
        cache: WeightCache,
        executor: Executor,
    ) -> None:
        self.network, self.pretrained = network, pretrained
        self._cache, self._executor = cache, executor
        self.examples = Examples.of(dataset)[:MOST_IMAGES]
        self._chunks: list[dict[str, np.ndarray]] = []
        while content := cache.get(self._key):
            self._chunks.append(unpack(content))

    @property
    def count(self) -> int:
        """The images that are done."""
        return sum(len(chunk["features"]) for chunk in self._chunks)

    @property
    def price(self) -> float:
        """Seconds an image, as measured on the latest few chunks."""
        if not self._chunks:
            self.extend(FIRST_IMAGES)
        return statistics.median(float(chunk["seconds"]) for chunk in self._chunks[-3:])

    def extend(self, images: int) -> None:
        """By one chunk, to at most so many in all."""
        most = 8 * math.ceil(CHUNK_SECONDS / self.price / 8) if self._chunks else FIRST_IMAGES
        stop = min(images, self.count + most, len(self.examples))
        size = pair(str(self.network.design.branch.view["size"]))
        job = Embed(self.network, _published(self.pretrained, size), self.count, stop)
        chunk = vars(run_with_retry(self._executor, job))
        self._cache.put(self._key, pack(chunk))
        self._chunks.append(chunk)

    def leading(self, images: int) -> np.ndarray:
        return np.concatenate([chunk["features"] for chunk in self._chunks])[:images]

    @property
    def _key(self) -> str:
        branch = self.network.design.branch
        return f"features of {branch.view} | {branch.stem} from {self.count}"


_published = lru_cache(maxsize=1)(Pretrained.layer_weights)
