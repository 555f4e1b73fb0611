"""DINOv2's vision transformer (Oquab et al., 2023), and its publisher's weights in Keras's terms.

Between stages the tokens are a map of one column, with the class token first.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from nas_a3c.backbones.folded import (
    Convolution,
    Family,
    LayerWeights,
    Normalisation,
    Tensors,
    layer_name,
)
from nas_a3c.layers.blocks import Tensor, layers
from nas_a3c.layers.cost import Cost, Shape, Unbuildable
from nas_a3c.layers.ends import Chain

_EPSILON = 1e-6
_WIDENING = 4
_PATCH, _GRID = 14, 37
"""The sides of a patch, and of the grid of positions that the network was trained with."""
_PATCHES = "embeddings.patch_embeddings.projection"


@dataclass(frozen=True)
class _Embedding:
    width: int

    def cost(self, shape: Shape) -> Cost:
        if min(shape[:2]) < _PATCH:
            raise Unbuildable(f"{shape} is smaller than a patch of {_PATCH}")
        tokens = 1 + (shape[0] // _PATCH) * (shape[1] // _PATCH)
        weights = (3 * _PATCH**2 + self.width) * self.width
        params = weights + (1 + tokens) * self.width
        return Cost((tokens, 1, self.width), params, 2 * tokens * weights, 0, 2 * self.width, 12)

    def build(self, x: Tensor) -> Tensor:
        x = Normalisation().build(x)
        x = layers.Conv2D(self.width, _PATCH, _PATCH, name=layer_name(_PATCHES))(x)
        x = layers.ZeroPadding1D((1, 0))(layers.Reshape((-1, self.width))(x))
        # Keras has no layer that only adds weights. Here they are the bias of an identity.
        return layers.EinsumDense(
            "btd,de->bte", x.shape[1:], bias_axes="te", name=layer_name("positions")
        )(x)

    def tensor_shapes(self) -> dict[str, Shape]:
        return self._convolution.tensor_shapes() | {
            "embeddings.cls_token": (1, 1, self.width),
            "embeddings.position_embeddings": (1, 1 + _GRID**2, self.width),
        }

    def layer_weights(self, tensors: Tensors, size: Shape) -> LayerWeights:
        first, known = np.split(tensors["embeddings.position_embeddings"][0], [1])
        rows, columns = (_bicubic(_GRID, side // _PATCH) for side in size[:2])
        grid = columns @ np.tensordot(rows, known.reshape(_GRID, _GRID, -1), 1)
        positions = np.vstack([first + tensors["embeddings.cls_token"][0], *grid])
        added = {layer_name("positions"): [np.eye(self.width), positions]}
        return self._convolution.layer_weights(tensors, size) | added

    @property
    def _convolution(self) -> Convolution:
        return Convolution(_PATCHES, None, 3, self.width, _PATCH)


def _bicubic(old: int, new: int) -> np.ndarray:
    """Make the matrix that resizes one axis as PyTorch does: Keys's kernel, edges repeated."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    away = np.abs(taps - centres[:, None])
    near, far = np.polyval([1.25, -2.25, 0, 1], away), np.polyval([-0.75, 3.75, -6, 3], away)
    places = np.eye(old)[taps.clip(0, old - 1).astype(int)]
    return np.einsum("nt,nto->no", np.where(away <= 1, near, far), places)


@dataclass(frozen=True)
class _Encoder:
    """Attention and a two-layer network. The scale of each branch is folded into its last layer."""

    name: str
    width: int
    heads: int

    def cost(self, shape: Shape) -> Cost:
        tokens, width = shape[0], self.width
        weights, biases = (4 + 2 * _WIDENING) * width**2, (5 + _WIDENING) * width
        flops = 2 * tokens * (weights + 2 * tokens * width)
        return Cost(shape, weights + biases + 4 * width, flops, channels=biases, operations=60)

    def build(self, x: Tensor) -> Tensor:
        y = layers.LayerNormalization(epsilon=_EPSILON, name=self._named("norm1"))(x)
        attention = layers.MultiHeadAttention(
            self.heads, self.width // self.heads, name=self._named("attention")
        )
        x = layers.Add()([x, attention(y, y)])
        y = layers.LayerNormalization(epsilon=_EPSILON, name=self._named("norm2"))(x)
        y = layers.Dense(_WIDENING * self.width, "gelu", name=self._named("fc1"))(y)
        return layers.Add()([x, layers.Dense(self.width, name=self._named("fc2"))(y)])

    def tensor_shapes(self) -> dict[str, Shape]:
        width, wide = self.width, _WIDENING * self.width
        matrices: dict[str, Shape] = {
            f"attention.attention.{p}": (width, width) for p in ("query", "key", "value")
        }
        matrices |= {"attention.output.dense": (width, width), "norm1": (width,), "norm2": (width,)}
        matrices |= {"mlp.fc1": (wide, width), "mlp.fc2": (width, wide)}
        shapes: dict[str, Shape] = {f"layer_scale{n}.lambda1": (width,) for n in (1, 2)}
        for name, shape in matrices.items():
            shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
        return {f"{self.name}.{name}": shape for name, shape in shapes.items()}

    def layer_weights(self, tensors: Tensors, size: Shape) -> LayerWeights:
        def linear(name: str, scale: str | None = None) -> list[np.ndarray]:
            gain = tensors[f"{self.name}.{scale}.lambda1"] if scale else 1
            return [tensors[f"{self.name}.{name}.{part}"].T * gain for part in ("weight", "bias")]

        inward = [
            each.reshape(*each.shape[:-1], self.heads, -1)
            for part in ("query", "key", "value")
            for each in linear(f"attention.attention.{part}")
        ]
        kernel, bias = linear("attention.output.dense", "layer_scale1")
        return {
            self._named("norm1"): linear("norm1"),
            self._named("attention"): [*inward, kernel.reshape(self.heads, -1, self.width), bias],
            self._named("norm2"): linear("norm2"),
            self._named("fc1"): linear("mlp.fc1"),
            self._named("fc2"): linear("mlp.fc2", "layer_scale2"),
        }

    def _named(self, part: str) -> str:
        return layer_name(f"{self.name}.{part}")


@dataclass(frozen=True)
class _Stage:
    parts: tuple[_Embedding | _Encoder, ...]

    def cost(self, shape: Shape) -> Cost:
        return Chain(self.parts).cost(shape)

    def build(self, x: Tensor) -> Tensor:
        width = self.parts[0].width
        if isinstance(self.parts[0], _Encoder):
            x = layers.Reshape((x.shape[1], width))(x)
        x = Chain(self.parts).build(x)
        return layers.Reshape((x.shape[1], 1, width))(x)


@dataclass(frozen=True)
class Transformer(Family):
    depths: tuple[int, ...]
    width: int
    heads: int

    unit, has_token = _PATCH, True

    def stages(self) -> list[_Stage]:
        embedding, *encoders = self.weighted()
        remaining = iter(encoders)
        first, *others = (tuple(islice(remaining, depth)) for depth in self.depths)
        return [_Stage((embedding, *first)), *map(_Stage, others)]

    def weighted(self) -> list[_Embedding | _Encoder]:
        names = (f"encoder.layer.{n}" for n in range(sum(self.depths)))
        return [_Embedding(self.width), *(_Encoder(name, self.width, self.heads) for name in names)]
