"""Tiny stand-ins for the published backbones, and photos that they can tell apart."""

import numpy as np
import safetensors.numpy

from nas_a3c.backbones import pretrained
from nas_a3c.backbones.catalogue import BACKBONES, Backbone
from nas_a3c.backbones.mobile import Mobile, Row
from nas_a3c.backbones.transformer import Transformer
from tests.backbones.resnet_weights import random_tensors

ROWS = (Row(3, 2, 4, 4, 2),), (Row(3, 2, 8, 6), Row(3, 1, 12, 6, 3))
STAND_INS = {
    "dinov2": Backbone("a/b", "r", "", "MIT", Transformer((1, 1), 8, 2), (1, 2), 56, False),
    "mobilenetv2": Backbone(
        "a/c", "r", "", "MIT", Mobile(4, ROWS, ("c", "b", 8), "silu"), (1, 2), 48
    ),
}
LABELS = np.arange(90) % 3
PHOTOS = np.uint8(np.random.default_rng(0).normal(80 + 45 * LABELS, 12, (24, 30, 90)).T)
"""Grey, not square, and told apart by their brightness."""


def cache_only(stand_ins, monkeypatch, folder):
    """Only these are cached, and there is no network."""
    for name, backbone in stand_ins.items():
        monkeypatch.setitem(BACKBONES, name, backbone)
        safetensors.numpy.save_file(random_tensors.__wrapped__(name), folder / name)

    def cached(backbone):
        return next((folder / n for n in stand_ins if BACKBONES[n] is backbone), None)

    monkeypatch.setattr(pretrained, "_cached", cached)
    monkeypatch.setattr(pretrained, "_download", lambda backbone, say: cached(backbone))
