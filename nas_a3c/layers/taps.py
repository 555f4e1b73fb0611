"""The `taps` head, which reads a backbone at every cut and is solved in closed form.

Early stages know textures and late ones objects, and photos unlike the backbone's own need both.
Between the stages go the feature map and all that has been tapped so far, as a list.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from nas_a3c.layers.blocks import Block, Tensor, costs_in_turn, layers
from nas_a3c.layers.cost import Cost, Operator, Shape


@dataclass(frozen=True)
class Tapped:
    """A backbone's stage that may also give each channel's mean, and its class token if any."""

    stage: Block
    is_tapped: bool
    has_token: bool

    def cost(self, shape: Shape) -> Cost:
        return self.stage.cost(shape)

    def width(self, output: Shape) -> int:
        return output[-1] * (2 if self.has_token else 1)

    def build(self, x: Tensor) -> Tensor:
        x, *taps = x if isinstance(x, list) else [x]
        x = self.stage.build(x)
        if self.is_tapped:
            taps.append(layers.GlobalAveragePooling2D()(x))
        if self.is_tapped and self.has_token:
            taps.append(layers.Flatten()(layers.Cropping2D(((0, x.shape[1] - 1), (0, 0)))(x)))
        return [x, *taps]


@dataclass(frozen=True)
class Gathered:
    """Concatenates the taps of all the stages."""

    widths: tuple[int, ...]

    @classmethod
    def of(cls, stages: Sequence[Tapped], shape: Shape) -> "Gathered":
        outputs = zip(stages, costs_in_turn(stages, shape), strict=True)
        return cls(tuple(each.width(own.shape) for each, own in outputs if each.is_tapped))

    def cost(self, shape: Shape) -> Cost:
        width, count = sum(self.widths), len(self.widths)
        # The taps are small, and wait beside whatever else is held: see `footprint.py`.
        graph = [Operator(each, constants=1, scratch=4 * each, kept=True) for each in self.widths]
        graph += [Operator(width, reads=(1, count + 1))] * (count + 1)
        return Cost((width,), operations=8 * count, graph=tuple(graph))

    def build(self, x: Tensor) -> Tensor:
        return layers.Concatenate()(x[1:]) if x[2:] else x[1]
