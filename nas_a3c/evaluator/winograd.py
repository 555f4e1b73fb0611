"""3 x 3 convolutions in a fraction of the multiplications, for training on a CPU.

Winograd's minimal filtering, as applied to networks by Lavin and Gray (2016). A tile and a filter
are both taken as polynomials and evaluated at a few points, where convolving is just multiplying.
Every step is a matrix product, so gradients come for free. Exported models do not use this.
"""

from functools import cache

import numpy as np

from nas_a3c.evaluator.backend import Tensor, gpu_name
from nas_a3c.frameworks import keras
from nas_a3c.space import cost

ops = keras.ops

POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 4 / 3, -3 / 4)
"""With infinity, enough for tiles of 8. These keep float32's relative error near 1e-4."""


def sped_up(model: keras.Model) -> keras.Model:
    """The same model, with each layer that gains by it changed to convolve this way."""
    for layer in [] if gpu_name() else model.layers:
        if _is_plain(layer) and cost.spared_flops(layer.input.shape[1:], layer.filters):
            layer.convolution_op = convolve
    return model


def convolve(images: Tensor, kernel: Tensor) -> Tensor:
    """As `ops.conv` with a stride of 1 and "same" padding."""
    count, height, width, inputs = images.shape
    rows_in, rows_kernel, rows_out = _transforms(height)
    columns_in, columns_kernel, columns_out = _transforms(width)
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


@cache
def _transforms(side: int) -> tuple[np.ndarray, ...]:
    """Along one axis: from pixels to each point of each tile, from taps to points, and back."""
    tiles, size = cost.tiling(side)

    def powers(count: int) -> np.ndarray:
        finite = np.vander(POINTS[: size + 1], count, increasing=True)
        return np.vstack([finite, np.eye(count)[-1]])

    inward = np.zeros((size + 2, tiles, tiles * size + 2))
    outward = np.zeros((tiles * size, size + 2, tiles))
    for tile in range(tiles):
        start = tile * size
        inward[:, tile, start : start + size + 2] = np.linalg.inv(powers(size + 2)).T
        outward[start : start + size, :, tile] = powers(size).T
    # Leaving out the padding's columns is the same as padding with zeros.
    matrices = (
        inward[..., 1 : side + 1].reshape(-1, side),
        powers(3),
        outward[:side].reshape(side, -1),
    )
    return tuple(matrix.astype(np.float32) for matrix in matrices)


def _is_plain(layer: keras.Layer) -> bool:
    return (
        type(layer) is keras.layers.Conv2D
        and (layer.kernel_size, layer.padding, layer.groups) == ((3, 3), "same", 1)
        and layer.strides == layer.dilation_rate == (1, 1)
        and (layer.data_format, layer.compute_dtype) == ("channels_last", "float32")
    )
