"""Random tensors with the names and shapes of a published backbone's, so that no test downloads."""

from functools import cache

import numpy as np

from nas_a3c.backbones.catalogue import BACKBONES


@cache
def random_tensors(backbone="resnet18"):
    rng = np.random.default_rng(0)

    def tensor(name, shape):
        if len(shape) == 4:
            return rng.standard_normal(shape, np.float32) / np.float32(np.prod(shape[1:]) ** 0.5)
        if len(shape) == 2:
            return rng.standard_normal(shape, np.float32) / np.float32(shape[1] ** 0.5)
        low, high = (0.5, 1.5) if name.endswith(("weight", "running_var")) else (-0.3, 0.3)
        return rng.uniform(low, high, shape).astype(np.float32)

    shapes = BACKBONES[backbone].family.tensor_shapes()
    return {name: tensor(name, shape) for name, shape in shapes.items() if shape}
