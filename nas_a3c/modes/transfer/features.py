"""A backbone's features of the training and validation images, computed once and kept on disk."""

import math
import statistics
from functools import lru_cache

import numpy as np

from nas_a3c.datasets import Dataset
from nas_a3c.datasets.listing import TRAIN, VALIDATION
from nas_a3c.evaluator.jobs import Embed
from nas_a3c.evaluator.ridge import Examples
from nas_a3c.executors import Executor
from nas_a3c.executors.calls import run_with_retry
from nas_a3c.files import pack, unpack
from nas_a3c.models.pretrained import Pretrained
from nas_a3c.space.cost import pair
from nas_a3c.space.network import Network
from nas_a3c.store import WeightCache

FIRST_IMAGES = 16
"""Enough to price a backbone by."""
CHUNK_SECONDS = 12.0
"""The most work that a kill can cost."""
MOST_IMAGES = 20_000


class Features:
    """Of one network. Any leading share of the images has each split's and each class's share."""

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
        splits = {TRAIN: dataset.train, VALIDATION: dataset.validation}
        places = [(number, row) for number, split in splits.items() for row in range(len(split))]
        turns = [(row + 0.5) / len(splits[number]) for number, row in places]
        order = np.argsort(turns, kind="stable")[:MOST_IMAGES]
        self.places = np.array(places)[order]
        self._labels = np.concatenate([each.labels for each in splits.values()])[order]
        self._groups = np.concatenate([each.groups for each in splits.values()])[order]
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
        places = self.places[self.count : min(images, self.count + most)]
        size = pair(str(self.network.design.branch.view["size"]))
        job = Embed(self.network, _published(self.pretrained, size), places)
        chunk = vars(run_with_retry(self._executor, job))
        self._cache.put(self._key, pack(chunk))
        self._chunks.append(chunk)

    def examples(self, images: int) -> Examples:
        features = np.concatenate([chunk["features"] for chunk in self._chunks])[:images]
        return Examples(features, self._labels[: len(features)], self._groups[: len(features)])

    @property
    def _key(self) -> str:
        branch = self.network.design.branch
        return f"features of {branch.view} | {branch.stem} from {self.count}"


_published = lru_cache(maxsize=1)(Pretrained.layer_weights)
