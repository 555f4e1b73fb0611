import numpy as np
import pytest
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view

from nas_a3c.evaluator.resnet import read_weights, resnet18
from nas_a3c.frameworks import keras
from nas_a3c.space.backbone import resnet18_cost
from tests.evaluator.resnet_weights import random_tensors


def backbone(shape, stages, weights=None):
    pixels = keras.Input(shape)
    return keras.Model(pixels, resnet18(pixels, stages, weights))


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
def test_the_folded_network_computes_what_the_original_does(shape, stages):
    weights = read_weights(safetensors.numpy.save(random_tensors()))
    image = np.random.default_rng(0).uniform(0, 255, shape).astype("float32")
    expected = as_pytorch_computes_it(image, random_tensors(), stages)
    actual = backbone(shape, stages, weights)(image[np.newaxis])[0]
    np.testing.assert_allclose(actual, expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize(
    ("shape", "stages"), [((8, 8, 1), 1), ((33, 48, 3), 2), ((50, 97, 3), 3), ((8, 9, 3), 4)]
)
def test_the_counted_cost_is_the_built_networks(shape, stages):
    model = backbone(shape, stages)
    convolutions = [layer for layer in model.layers if isinstance(layer, keras.layers.Conv2D)]
    flops = sum(2 * np.prod((*c.kernel.shape, *c.output.shape[1:3])) for c in convolutions)
    assert resnet18_cost(shape, stages) == (model.output_shape[1:], model.count_params(), flops)


@pytest.mark.parametrize("stages", [0, 5])
def test_there_are_four_stages(stages):
    with pytest.raises(ValueError, match="stages 1 to 4"):
        resnet18_cost((32, 32, 3), stages)
