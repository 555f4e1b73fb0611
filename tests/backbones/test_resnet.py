import numpy as np
import pytest
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view

from nas_a3c.backbones.pretrained import fetch_weights
from nas_a3c.evaluator.builder import assemble, with_backbone
from nas_a3c.files import unpack
from nas_a3c.frameworks import keras
from tests.backbones.resnet_weights import random_tensors
from tests.networks import task


def backbone(shape, stages):
    network = task(shape=shape).named(f"resnet18(stages={stages})")
    return network, assemble(network.sections()[:-1], shape)


def as_pytorch_computes_it(image, tensors, stages):
    """The network with separate batch norms and PyTorch's padding, in NumPy."""

    def windows(x, size, stride, fill=0.0):
        padded = np.pad(x, [(size // 2,) * 2] * 2 + [(0, 0)], constant_values=fill)
        return sliding_window_view(padded, (size, size), axis=(0, 1))[::stride, ::stride]

    def convolve(x, name, norm, stride=1):
        kernel = tensors[f"{name}.weight"]
        x = np.tensordot(windows(x, kernel.shape[-1], stride), kernel, ([2, 3, 4], [1, 2, 3]))
        x = (x - tensors[f"{norm}.running_mean"]) / np.sqrt(tensors[f"{norm}.running_var"] + 1e-5)
        return x * tensors[f"{norm}.weight"] + tensors[f"{norm}.bias"]

    x = (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    x = windows(convolve(x, "conv1", "bn1", 2).clip(0), 3, 2, -np.inf).max(axis=(3, 4))
    for stage in range(1, stages + 1):
        for block, stride in ((f"layer{stage}.0", min(stage, 2)), (f"layer{stage}.1", 1)):
            y = convolve(x, f"{block}.conv1", f"{block}.bn1", stride).clip(0)
            y = convolve(y, f"{block}.conv2", f"{block}.bn2")
            if stride == 2:
                x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            x = (x + y).clip(0)
    return x


@pytest.mark.parametrize(("shape", "stages"), [((40, 67, 3), 4), ((16, 9, 1), 2)])
def test_the_folded_network_computes_what_the_original_does(shape, stages, tmp_path):
    safetensors.numpy.save_file(random_tensors(), tmp_path / "weights")
    network, built = backbone(shape, stages)
    published = fetch_weights(str(tmp_path / "weights"))
    built.load(unpack(with_backbone(network, b"", lambda _: published)))
    image = np.random.default_rng(0).uniform(0, 255, shape).astype("float32")
    expected = as_pytorch_computes_it(image, random_tensors(), stages)
    actual = built.model(image[np.newaxis])[0]
    np.testing.assert_allclose(actual, expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize(
    ("shape", "stages"), [((8, 8, 1), 1), ((33, 48, 3), 2), ((50, 97, 3), 3), ((8, 9, 3), 4)]
)
def test_the_counted_cost_is_the_built_networks(shape, stages):
    network, built = backbone(shape, stages)
    model, cost = built.model, network.costs[0]
    convolutions = [layer for layer in model.layers if isinstance(layer, keras.layers.Conv2D)]
    flops = sum(2 * np.prod((*c.kernel.shape, *c.output.shape[1:3])) for c in convolutions)
    assert (cost.shape, cost.params, cost.flops) == (
        model.output_shape[1:],
        model.count_params(),
        flops,
    )
