"""Networks of inverted residual blocks, and timm's weights in their terms.

MobileNetV2 (Sandler et al., 2018), MobileNetV3 (Howard et al., 2019), MobileNetV4 (Qin et al.,
2024) and EfficientNet (Tan and Le, 2019) differ only in their rows of blocks.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

from nas_a3c.backbones.folded import Convolution, Family, Normalisation, layer_name
from nas_a3c.layers.blocks import Tensor, costs_in_turn, layers
from nas_a3c.layers.cost import Cost, Operator, Shape, added, copied, total
from nas_a3c.layers.ends import Chain


@dataclass(frozen=True)
class _Inverted:
    name: str
    widening: tuple[Convolution, ...]
    gating: tuple[Convolution, ...]
    narrowing: Convolution

    @property
    def stride(self) -> int:
        return self.widening[-1].stride

    @property
    def convolutions(self) -> tuple[Convolution, ...]:
        return *self.widening, *self.gating, self.narrowing

    def cost(self, shape: Shape) -> Cost:
        wide = costs_in_turn(self.widening, shape)
        gates = costs_in_turn(self.gating, (1, 1, wide[-1].shape[-1]))
        if gates:  # Their mean comes first, and the map waits for their answer.
            mean, waiting = copied((wide[-1].shape[-1],), 0, 1), len(total(gates).graph or ()) + 2
            gating = Operator(math.prod(wide[-1].shape), (1, waiting))
            gates = [mean, *gates, Cost(wide[-1].shape, operations=0, graph=(gating,))]
        whole = total([*wide, *gates, self.narrowing.cost(wide[-1].shape)])
        return added(whole) if whole.shape == shape else whole

    def build(self, x: Tensor) -> Tensor:
        y = Chain(self.widening).build(x)
        if self.gating:
            means = layers.GlobalAveragePooling2D(keepdims=True, name=self._named("mean"))(y)
            y = layers.Multiply(name=self._named("gate"))([y, Chain(self.gating).build(means)])
        y = self.narrowing.build(y)
        is_residual = x.shape == y.shape and self.stride == 1
        return layers.Add(name=self._named("add"))([x, y]) if is_residual else y

    def _named(self, part: str) -> str:
        return layer_name(f"{self.name}.{part}")


@dataclass(frozen=True)
class Row:
    """An inverted residual block: widen, filter each channel, perhaps gate, and narrow."""

    kernel: int
    stride: int
    expanded: int
    outputs: int
    squeezed: int = 0
    activation: str | None = None
    """Overrides the network's activation in this block."""

    def block(self, name: str, inputs: int, network: "Mobile") -> _Inverted:
        wide, activation = self.expanded, self.activation or network.activation
        form = self.kernel, self.stride
        filters = Convolution("conv_dw", None, wide, wide, *form, activation, depthwise=True)
        chain = [filters, Convolution("conv_pw", None, wide, self.outputs)]
        if wide != inputs:
            widen = Convolution("conv_pw", None, inputs, wide, activation=activation)
            chain = [widen, filters, replace(chain[-1], name="conv_pwl")]
        *widening, narrowing = (
            replace(each, name=f"{name}.{each.name}", norm=f"{name}.bn{n}")
            for n, each in enumerate(chain, start=1)
        )
        gates = network.gates
        gating = (
            Convolution(f"{name}.se.conv_reduce", None, wide, self.squeezed, 1, 1, gates[0]),
            Convolution(f"{name}.se.conv_expand", None, self.squeezed, wide, 1, 1, gates[1]),
        )
        return _Inverted(name, tuple(widening), gating if self.squeezed else (), narrowing)


@dataclass(frozen=True)
class Universal:
    """MobileNetV4's block, which may filter each channel before it widens, after, or both."""

    kernel_before: int
    kernel_after: int
    stride: int
    expanded: int
    outputs: int

    def block(self, name: str, inputs: int, network: "Mobile") -> _Inverted:
        def part(label: str, *form: Any) -> Convolution:
            return Convolution(f"{name}.{label}.conv", f"{name}.{label}.bn", *form)

        wide, activation = self.expanded, network.activation
        chain = (
            part("dw_start", inputs, inputs, self.kernel_before, 1, None, True),
            part("pw_exp", inputs, wide, 1, 1, activation),
            part("dw_mid", wide, wide, self.kernel_after, self.stride, activation, True),
        )
        widening = tuple(each for each in chain if each.kernel)
        return _Inverted(name, widening, (), part("pw_proj", wide, self.outputs))


@dataclass(frozen=True)
class Plain:
    """One ordinary convolution."""

    kernel: int
    stride: int
    outputs: int

    def block(self, name: str, inputs: int, network: "Mobile") -> Convolution:
        form = self.outputs, self.kernel, self.stride, network.activation
        return Convolution(f"{name}.conv", f"{name}.bn1", inputs, *form)


def repeated(
    inputs: int, *groups: tuple[int, int, int, int, int], squeeze: int = 0
) -> tuple[tuple[Row, ...], ...]:
    """Expand each group's (blocks, kernel, stride, expansion, width), as the papers list them."""
    rows = []
    for count, kernel, stride, expansion, width in groups:
        widths, inputs = [inputs, *[width] * (count - 1)], width
        rows.append(
            tuple(
                Row(kernel, 1 if n else stride, expansion * w, width, squeeze and w // squeeze)
                for n, w in enumerate(widths)
            )
        )
    return tuple(rows)


@dataclass(frozen=True)
class Mobile(Family):
    stem: int
    groups: tuple[tuple[Row | Universal | Plain, ...], ...]
    closing: tuple[str, str, int]
    """The names of the last convolution and of its batch norm, and its width."""
    activation: str
    gates: tuple[str, str] = ("silu", "sigmoid")

    def stages(self) -> list[Chain]:
        """Group the blocks into stages that end at 1/4, 1/8, 1/16 and 1/32 of the resolution."""
        first, blocks, last = self._parts()
        stages: list[list] = [[Normalisation(), first]]
        halvings = 0
        for block in blocks:
            halvings += block.stride > 1
            if halvings > len(stages):
                stages.append([])
            stages[-1].append(block)
        stages[-1].append(last)
        return [Chain(tuple(stage)) for stage in stages]

    def weighted(self) -> list[Convolution]:
        first, blocks, last = self._parts()
        inner = (b.convolutions if isinstance(b, _Inverted) else (b,) for b in blocks)
        return [first, *(each for block in inner for each in block), last]

    def _parts(self) -> tuple[Convolution, list[_Inverted | Convolution], Convolution]:
        blocks, inputs = [], self.stem
        for group, rows in enumerate(self.groups):
            for number, row in enumerate(rows):
                blocks.append(row.block(f"blocks.{group}.{number}", inputs, self))
                inputs = row.outputs
        name, norm, width = self.closing
        first = Convolution("conv_stem", "bn1", 3, self.stem, 3, 2, self.activation)
        return first, blocks, Convolution(name, norm, inputs, width, activation=self.activation)
