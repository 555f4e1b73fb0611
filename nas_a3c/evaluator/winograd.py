"""3 x 3 and 3 x 1 convolutions in a fraction of the multiplications, for training on a CPU.

Winograd's minimal filtering, as applied to networks by Lavin and Gray (2016). A tile and a filter
are both taken as polynomials and evaluated at a few points, where convolving is just multiplying.
Every step is a matrix product, so gradients come for free. Exported models do not use this.
"""

import math
from functools import cache, partial

import numpy as np

from nas_a3c.evaluator.backend import Tensor, gpu_name
from nas_a3c.frameworks import keras
from nas_a3c.layers import cost

ops = keras.ops

POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 4 / 3, -3 / 4)
"""These points and infinity serve tiles of 8, with a relative error near 1e-4 in float32."""
LONGEST_SEQUENCE = 96
"""The transforms are dense matrices, whose cost grows with the square of the length."""
WIDEST_KERNEL = 14 if keras.backend.backend() == "tensorflow" else math.inf
"""oneDNN takes a hundred times as long over the gradient of a wider kernel. JAX does not."""


def sped_up(model: keras.Model) -> keras.Model:
    """Switch each convolution that gains by it to a quicker method, in place."""
    for layer in [] if gpu_name() else model.layers:
        if not _is_ordinary(layer):
            continue
        shape, plain = layer.input.shape[1:], layer.strides == (1, 1)
        (rows, columns), (dilation, across) = layer.kernel_size, layer.dilation_rate
        if shape[1] == columns == 1:
            if plain and rows == 3 and shape[0] <= LONGEST_SEQUENCE:
                layer.convolution_op = partial(convolve_sequence, dilation=dilation)
            elif rows <= WIDEST_KERNEL * layer.strides[0]:
                layer.convolution_op = partial(_convolve_lying, layer)
        elif plain and rows == columns == 3 and dilation == across:
            if cost.suits_winograd(shape, layer.filters, dilation):
                layer.convolution_op = partial(convolve, dilation=dilation)
        elif WIDEST_KERNEL < columns <= WIDEST_KERNEL * layer.strides[1]:
            layer.convolution_op = partial(_convolve_folded, layer.strides)
    return model


def convolve(images: Tensor, kernel: Tensor, dilation: int = 1) -> Tensor:
    """Convolve with a 3 x 3 kernel, a stride of 1 and "same" padding."""
    count, height, width, inputs = images.shape
    rows_in, rows_kernel, rows_out = _transforms(height, dilation)
    columns_in, columns_kernel, columns_out = _transforms(width, dilation)
    row_points, column_points = len(rows_kernel), len(columns_kernel)
    row_tiles = len(rows_in) // row_points

    filters = ops.matmul(np.kron(rows_kernel, columns_kernel), ops.reshape(kernel, (9, -1)))
    filters = ops.reshape(filters, (row_points, 1, column_points, inputs, -1))

    x = ops.transpose(images, (1, 2, 0, 3))
    x = ops.matmul(rows_in, ops.reshape(x, (height, -1)))
    x = ops.matmul(columns_in, ops.reshape(x, (len(rows_in), width, -1)))
    x = ops.matmul(ops.reshape(x, (row_points, row_tiles, column_points, -1, inputs)), filters)
    x = ops.matmul(columns_out, ops.reshape(x, (len(rows_in), len(columns_in), -1)))
    x = ops.matmul(rows_out, ops.reshape(x, (len(rows_in), -1)))
    return ops.transpose(ops.reshape(x, (height, width, count, -1)), (2, 0, 1, 3))


def convolve_sequence(sequences: Tensor, kernel: Tensor, dilation: int = 1) -> Tensor:
    """Convolve maps of one column with a 3 x 1 kernel, a stride of 1 and "same" padding."""
    count, steps, _, inputs = sequences.shape
    inward, taps, outward = _transforms(steps, dilation)
    filters = ops.reshape(ops.matmul(taps, ops.reshape(kernel, (3, -1))), (len(taps), inputs, -1))
    x = ops.matmul(inward, ops.reshape(ops.transpose(sequences, (1, 2, 0, 3)), (steps, -1)))
    x = ops.matmul(ops.reshape(x, (len(taps), -1, inputs)), filters)
    x = ops.matmul(outward, ops.reshape(x, (len(inward), -1)))
    return ops.transpose(ops.reshape(x, (steps, 1, count, -1)), (2, 0, 1, 3))


def _convolve_lying(layer: keras.Layer, sequences: Tensor, kernel: Tensor) -> Tensor:
    """Convolve a sequence laid out as a row, along which a CPU's kernels are twice as fast."""
    count, steps, _, inputs = sequences.shape
    row = ops.reshape(sequences, (count, 1, steps, inputs))
    filters = ops.reshape(kernel, (1, kernel.shape[0], inputs, -1))
    strides, dilations = (1, layer.strides[0]), (1, layer.dilation_rate[0])
    if kernel.shape[0] > WIDEST_KERNEL:
        x = _convolve_folded(strides, row, filters)
    else:
        x = ops.conv(row, filters, strides, "same", "channels_last", dilations)
    return ops.reshape(x, (count, -1, 1, x.shape[-1]))


def _convolve_folded(strides: tuple[int, int], images: Tensor, kernel: Tensor) -> Tensor:
    """Convolve with each stride's columns folded into channels, which narrows the kernel."""
    (count, height, width, inputs), (rows, columns, _, filters) = images.shape, kernel.shape
    down, across = strides
    taps = math.ceil(columns / across)
    above, below = _same_padding(height, rows, down)
    left, _ = _same_padding(width, columns, across)
    right = (math.ceil(width / across) + taps - 1) * across - width - left
    x = ops.pad(images, ((0, 0), (above, below), (left, right), (0, 0)))
    x = ops.reshape(x, (count, above + height + below, -1, across * inputs))
    kernel = ops.pad(kernel, ((0, 0), (0, taps * across - columns), (0, 0), (0, 0)))
    kernel = ops.reshape(kernel, (rows, taps, -1, filters))
    return ops.conv(x, kernel, (down, 1), "valid", "channels_last")


def _same_padding(side: int, kernel: int, stride: int) -> tuple[int, int]:
    total = max(0, kernel - 1 - (side - 1) % stride)
    return total // 2, total - total // 2


@cache
def _transforms(side: int, dilation: int) -> tuple[np.ndarray, ...]:
    """Make one axis's three matrices: from pixels to points, from taps to points, and back.

    A dilated kernel never mixes pixels that are not a multiple of its dilation apart. So a tile's
    pixels are that far apart, and dilation costs next to nothing.
    """
    tiles, size = cost.tiling(side, dilation)

    def powers(count: int) -> np.ndarray:
        finite = np.vander(POINTS[: size + 1], count, increasing=True)
        return np.vstack([finite, np.eye(count)[-1]])

    stretch, phase = np.divmod(np.arange(tiles), min(side, dilation))
    pixels = phase[:, None] + dilation * (size * stretch[:, None] + np.arange(-1, size + 1))
    picked = pixels[..., None] == np.arange(side)  # None beyond the edge, which pads with zeros.
    inward = np.einsum("ip,tis->pts", np.linalg.inv(powers(size + 2)), picked)
    outward = np.einsum("pi,tis->spt", powers(size), picked[:, 1:-1])
    matrices = inward.reshape(-1, side), powers(3), outward.reshape(side, -1)
    return tuple(matrix.astype(np.float32) for matrix in matrices)


def _is_ordinary(layer: keras.Layer) -> bool:
    return (
        type(layer) is keras.layers.Conv2D
        and (layer.padding, layer.groups) == ("same", 1)
        and (layer.data_format, layer.compute_dtype) == ("channels_last", "float32")
    )
