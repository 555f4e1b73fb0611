"""A backbone's features, what they cost here, and so at which resolution the time holds them."""

import math
import statistics
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.backbones.pretrained import Pretrained
from nas_a3c.evaluator.examples import Examples
from nas_a3c.evaluator.jobs import Embed
from nas_a3c.evaluator.ridge import MOST_CENTRES
from nas_a3c.executors.calls import run_with_retry
from nas_a3c.files import pack, unpack
from nas_a3c.inference.explain import WINDOWS
from nas_a3c.layers.cost import pair
from nas_a3c.run.session import Session
from nas_a3c.space import starts
from nas_a3c.space.constraints import excess
from nas_a3c.space.design import Design
from nas_a3c.space.network import Network

FIRST_IMAGES, MOST_IMAGES = 16, 20_000
"""A backbone is priced on the first few images, and never sees more than the most."""
CHUNK_SECONDS = 12.0
"""The most work that a kill can cost."""
FORWARD_SHARE, GUESSES = 0.6, 3
"""Until it is timed, a forward pass is priced at this share of a training step for each FLOP."""
MARGIN = 1.04
"""Timings vary, and to run short would cost training images."""
LITTLE_MORE = 1.2
"""A finer resolution with no more than this multiple of the FLOPs is not worth starting anew."""
FEWEST_FITTED = 2_500
"""Images beyond this many are given up before the resolution falls below a fair one."""
UNTIMED_SECONDS = 120.0
"""The time that features may take in a run that only --trials limits."""
BUILDING_SECONDS = 8e-7
"""The time for each weight to build, trace and save the finished model, in two processes."""
SOLVING_FLOPS = 6
"""The arithmetic of solving a head, for each image, centre and feature."""

_published = lru_cache(maxsize=1)(Pretrained.layer_weights)


class Features:
    """One network's features of the leading examples, computed once and kept on disk."""

    def __init__(self, session: Session, network: Network) -> None:
        self._session, self.network = session, network
        self.examples = Examples.of(session.dataset)[:MOST_IMAGES]
        self._chunks: list[dict[str, np.ndarray]] = []
        while content := session.cache.get(self._key):
            self._chunks.append(unpack(content))

    @property
    def count(self) -> int:
        """The number of examples that are done."""
        return sum(len(chunk["features"]) for chunk in self._chunks)

    @property
    def price(self) -> float:
        """The seconds that an image takes, as measured on the latest few chunks."""
        if not self._chunks:
            self.extend(FIRST_IMAGES)
        return statistics.median(float(chunk["seconds"]) for chunk in self._chunks[-3:])

    def extend(self, images: int) -> None:
        """Compute one more chunk, up to `images` examples in all."""
        most = 8 * math.ceil(CHUNK_SECONDS / self.price / 8) if self._chunks else FIRST_IMAGES
        stop, branch = (
            min(images, self.count + most, len(self.examples)),
            self.network.design.branch,
        )
        file = self._session.problem.backbones[branch.stem.kind]
        job = Embed(
            self.network, _published(file, pair(str(branch.view["size"]))), self.count, stop
        )
        chunk = vars(run_with_retry(self._session.executor, job))
        self._session.cache.put(self._key, pack(chunk))
        self._chunks.append(chunk)

    def leading(self, images: int) -> tuple[np.ndarray, Examples]:
        values = np.concatenate([chunk["features"] for chunk in self._chunks])[:images]
        return values, self.examples[: len(values)]

    @property
    def _key(self) -> str:
        branch = self.network.design.branch
        return f"features of {branch.view} | {branch.stem} from {self.count}"


class Pricing:
    def __init__(self, session: Session) -> None:
        self._session, self._task = session, session.task
        self._features: dict[Design, Features] = {}
        self.sees_validation = not (session.settings.positive or session.settings.is_tight)
        """Heads learn from validation images too, unless a threshold or int8 needs those."""

    def features_of(self, network: Network, cut: int | None = None) -> Features:
        """Return the features of a network's backbone and resolution, at its own or another cut."""
        stem, view = network.design.branch.stem, network.design.branch.view
        plain = starts.tapped(self._task, stem.kind, cut or int(stem["stages"]), view)
        if plain.design not in self._features:
            self._features[plain.design] = Features(self._session, plain)
        return self._features[plain.design]

    def features_holding(self, network: Network) -> Features:
        """Return the network's own features or a deeper cut's, whichever has more images done."""
        stem = network.design.branch.stem
        cuts = [cut for cut in BACKBONES[stem.kind].cuts if cut >= int(stem["stages"])]
        return max((self.features_of(network, cut) for cut in cuts), key=lambda each: each.count)

    def finest(
        self, name: str, cuts: Sequence[int], timed: Features | None = None
    ) -> Features | None:
        """Find the backbone's best start that fits. Each guess is timed, and corrected if off."""
        price = FORWARD_SHARE * self._session.plan.device.speed.seconds_per_flop

        def allowed(network: Network) -> bool:
            return self._fits_time(network, price * network.cost.flops) and self.within_limits(
                network
            )

        for _ in range(GUESSES):
            if timed:
                price = timed.price / timed.network.cost.flops
            if (ideal := starts.start(self._task, name, cuts, allowed)) is None:
                return None
            if timed and self._will_do(timed, ideal):
                break
            timed = self.features_of(ideal)
        return timed

    def _fits_time(self, network: Network, price: float) -> bool:
        """Tell whether the time holds every image at this price."""
        dataset = self._session.dataset
        most = FEWEST_FITTED if starts.is_coarse(network) else MOST_IMAGES
        images = min(most, dataset.examples)
        needed = images * price + self._solving_seconds(network, images)
        return MARGIN * (needed + self.closing_seconds(network, price)) <= self._left

    def affordable(self, features: Features) -> int:
        """Return how many more images there is time for."""
        network, price = features.network, features.price
        kept = self.closing_seconds(network, price) + self._solving_seconds(network, features.count)
        spent = 0 if self._session.journal.round.seconds else features.count
        return int((self._left - kept) / price) - spent

    def closing_seconds(self, network: Network, price: float) -> float:
        dataset = self._session.dataset
        images = len(dataset.test) + WINDOWS + len(dataset.validation) * (not self.sees_validation)
        return 1.05 * images * price + BUILDING_SECONDS * network.cost.params

    def within_limits(self, network: Network) -> bool:
        return excess(self._session.limits, network) <= 0 and self._session.fits(network)

    def _will_do(self, features: Features, ideal: Network) -> bool:
        """Another resolution starts anew, which a little more of it, or of images, is not worth."""
        change, spare = ideal.cost.flops / features.network.cost.flops, self.affordable(features)
        if features.count == len(features.examples) and spare >= 0 and change <= LITTLE_MORE:
            return True
        is_enough = spare >= 0 and features.count + spare >= 0.9 * len(features.examples)
        is_alike = ideal.design.branch.stem == features.network.design.branch.stem
        return is_alike and (1 <= change <= LITTLE_MORE or (change < 1 and is_enough))

    def _solving_seconds(self, network: Network, images: int) -> float:
        flops = SOLVING_FLOPS * images * min(images, MOST_CENTRES) * network.costs[0].shape[0]
        on_a_cpu = max(1e-11, self._session.plan.device.speed.seconds_per_flop)
        return flops * on_a_cpu * (1 if self.sees_validation else 2)

    @property
    def _left(self) -> float:
        is_timed = self._session.journal.round.seconds is not None
        return self._session.budget.left if is_timed else UNTIMED_SECONDS
