"""What a backbone costs on this machine, and so at which resolution the time holds it."""

from collections.abc import Callable, Sequence

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.errors import NasError
from nas_a3c.evaluator.ridge import MOST_CENTRES
from nas_a3c.export.limits import holds_when_measured
from nas_a3c.inference.explain import WINDOWS
from nas_a3c.modes.transfer.features import MOST_IMAGES, Features
from nas_a3c.run.session import Session
from nas_a3c.run.training import Training
from nas_a3c.space import starts
from nas_a3c.space.design import Design
from nas_a3c.space.network import Network

FORWARD_SHARE = 0.6
"""A guess at a forward pass's price for each FLOP, against a training step's, until it is timed."""
GUESSES = 3
MARGIN = 1.04
"""Timings vary, and to run short would cost training images."""
LITTLE_MORE = 1.2
"""Times the arithmetic: a gain in resolution that is not worth starting anew for."""
FEWEST_FITTED = 2_500
"""Images beyond so many are given up before the resolution falls below a fair one."""
UNTIMED_SECONDS = 120.0
"""What features may take in a run that only --trials limits."""
BUILDING_SECONDS = 8e-7
"""For each weight: building and tracing the finished model in two processes, and saving it."""
SOLVING_FLOPS = 6
"""For each image, centre and feature."""

Fits = Callable[[Network, float], bool]
"""Whether a network will do, at so many seconds an image."""


class Pricing:
    def __init__(self, session: Session, training: Training) -> None:
        self._session, self._training, self._task = session, training, training.task
        self._features: dict[Design, Features] = {}

    @property
    def sees_validation(self) -> bool:
        """Whether heads learn from validation images too: not if a threshold or int8 needs them."""
        return not (self._session.settings.positive or self._session.settings.is_tight)

    def features_of(self, network: Network) -> Features:
        """Those of its own backbone, cut and resolution, whatever its head."""
        session, stem = self._session, network.design.branch.stem
        if stem.kind not in session.pretrained:
            raise NasError(f"This run needs the weights of {stem.kind}. Resume it with a network.")
        plain = starts.tapped(
            self._task, stem.kind, int(stem["stages"]), network.design.branch.view
        )
        if plain.design not in self._features:
            parts = session.dataset, self._training.cache, self._training.executor
            self._features[plain.design] = Features(plain, session.pretrained[stem.kind], *parts)
        return self._features[plain.design]

    def features_holding(self, network: Network) -> Features:
        """Its own or a deeper cut's, whichever has more images done."""
        stem, view = network.design.branch.stem, network.design.branch.view
        cuts = [cut for cut in BACKBONES[stem.kind].cuts if cut >= int(stem["stages"])]
        found = (self.features_of(starts.tapped(self._task, stem.kind, cut, view)) for cut in cuts)
        return max(found, key=lambda each: each.count)

    def finest(
        self, name: str, cuts: Sequence[int], fits: Fits, timed: Features | None = None
    ) -> Features | None:
        """The backbone at its best that fits. Each guess is timed, and corrected if it is off."""
        price = FORWARD_SHARE * self._session.journal.plan.device.speed.seconds_per_flop

        def allowed(network: Network) -> bool:
            return fits(network, price * network.cost.flops) and self.within_limits(network)

        for _ in range(GUESSES):
            if timed:
                price = timed.price / timed.network.cost.flops
            if (ideal := starts.start(self._task, name, cuts, allowed)) is None:
                return None
            if timed and self._will_do(timed, ideal):
                break
            timed = self.features_of(ideal)
        return timed

    def fits_time(self, network: Network, price: float, held: float = 0.0) -> bool:
        """On every image, with `held` seconds to spare."""
        dataset = self._session.dataset
        most = FEWEST_FITTED if starts.is_coarse(network) else MOST_IMAGES
        images = min(most, dataset.examples)
        needed = images * price + self._solving_seconds(network, images)
        return MARGIN * (needed + self.closing_seconds(network, price)) <= self._left - held

    def affordable(self, features: Features) -> int:
        """How many more images there is time for."""
        network, price = features.network, features.price
        kept = self.closing_seconds(network, price) + self._solving_seconds(network, features.count)
        spent = 0 if self._session.journal.round.seconds else features.count
        return int((self._left - kept) / price) - spent

    def closing_seconds(self, network: Network, price: float) -> float:
        dataset = self._session.dataset
        images = len(dataset.test) + WINDOWS + len(dataset.validation) * (not self.sees_validation)
        return 1.05 * images * price + BUILDING_SECONDS * network.cost.params

    def within_limits(self, network: Network) -> bool:
        session = self._session
        fits = all(each.allows(network) for each in session.brief.limits)
        return fits and holds_when_measured(session.settings, session.card, network)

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
        on_a_cpu = max(1e-11, self._session.journal.plan.device.speed.seconds_per_flop)
        return flops * on_a_cpu * (1 if self.sees_validation else 2)

    @property
    def _left(self) -> float:
        is_timed = self._session.journal.round.seconds is not None
        return self._training.budget.left if is_timed else UNTIMED_SECONDS
