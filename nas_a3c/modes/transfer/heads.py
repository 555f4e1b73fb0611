"""Solving `taps` heads on a backbone's features, and recording each as an evaluation."""

import logging
import time
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.backbones.pretrained import Pretrained
from nas_a3c.evaluator import ridge
from nas_a3c.evaluator.hardware import usable_cores
from nas_a3c.evaluator.jobs import Trained
from nas_a3c.evaluator.ridge import Solution
from nas_a3c.evaluator.spec import Amount, Recipe
from nas_a3c.files import pack, unpack
from nas_a3c.layers.choices import Choice
from nas_a3c.layers.solved import TAPS
from nas_a3c.modes.transfer.features import Features
from nas_a3c.records import Evaluation, Origin, Purpose, Timing
from nas_a3c.run.memo import Request
from nas_a3c.run.training import Training
from nas_a3c.space.network import Network
from nas_a3c.targets import Predictions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Head:
    """A network with its head solved on the first so many images."""

    network: Network
    features: Features
    solution: Solution
    arrays: list[np.ndarray]
    """The head's weights."""
    seconds: float

    @property
    def images(self) -> int:
        return len(self.solution.logits)

    def weights(self, with_backbone: bool = True) -> bytes:
        from nas_a3c.evaluator.builder import named_weights

        own = pack(named_weights(self.network, {"head": self.arrays}))
        return completed(own, self.network, self.features.pretrained) if with_backbone else own

    def predictions(self) -> Predictions:
        """Cross-validated, for a head that has seen validation images too."""
        examples = self.features.examples[: self.images]
        return examples.predictions(self.network.task.target, self.solution.logits)


def lacks_backbone(weights: bytes, network: Network) -> bool:
    """A first score keeps only its head's, as the backbone's are large and can be fetched."""
    return network.design.is_pretrained and all(e.startswith("head/") for e in unpack(weights))


def completed(head: bytes, network: Network, pretrained: Pretrained) -> bytes:
    from nas_a3c.evaluator.builder import backbone_weights

    return pack(unpack(backbone_weights(pretrained, network)) | unpack(head))


def variants(network: Network, images: int) -> list[Network]:
    """At each cut up to its own, with and without centres: all need only its own features."""
    stem, centres = network.design.branch.stem, min(images, ridge.MOST_CENTRES)
    cuts = [cut for cut in BACKBONES[stem.kind].cuts if cut <= int(stem["stages"])]
    return [
        network.task.network(network.design.but(stem=stem.but(stages=cut), head=head))
        for cut in cuts[-3:]
        for head in (Choice(TAPS), Choice.of(TAPS, centres=centres))
    ]


def solve(network: Network, features: Features, images: int, with_validation: bool = True) -> Head:
    started, centres = time.perf_counter(), int(network.design.head.get("centres"))
    values = features.leading(images)[:, : network.costs[0].shape[0]].astype(np.float32)
    examples = features.examples[: len(values)]
    if not with_validation:
        values, examples = values[examples.is_training], examples[examples.is_training]
    with threadpool_limits(usable_cores()):
        points = (reader := ridge.Reader.of(values)).points(values)
        columns = reader.likeness(points, centres) if centres else points
        solution = ridge.solve(columns, examples.labels(network.task.target), centres)
    log.info("%s: loss %.4f on %d images", network.name, solution.loss, len(examples))
    arrays = [*reader.weights(points, centres), solution.kernel, solution.bias]
    return Head(network, features, solution, arrays, time.perf_counter() - started)


def record(
    training: Training, head: Head, purpose: Purpose, origin: Origin, delivered: Head
) -> Evaluation:
    """Its scores are cross-validated. The `delivered` head may have left out validation."""
    result = Trained(
        "done",
        Timing(training=head.seconds + head.images * head.features.price),
        images_seen=delivered.images,
        predictions=head.predictions(),
        weights=delivered.weights(with_backbone=purpose != "score"),
    )
    spec = training.specs.custom(head.network, Recipe(), Amount(0))
    fitted = delivered.images * (purpose != "score")
    spec = replace(spec, train_images=fitted, validation_images=head.images)
    return training.memo.add(Request(spec, purpose, int(purpose != "score"), origin), result)
