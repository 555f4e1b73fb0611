"""ResNet-18's layout and cost, without Keras (He et al. 2015, arXiv:1512.03385)."""

import math
from dataclasses import dataclass

STAGE_WIDTHS = (64, 128, 256, 512)


@dataclass(frozen=True)
class Convolution:
    """A convolution and its batch norm, by their names in timm's and torchvision's weights."""

    name: str
    norm: str
    inputs: int
    outputs: int
    kernel: int
    stride: int

    @property
    def multiplies(self) -> int:
        """Multiply-adds for each output pixel."""
        return self.kernel**2 * self.inputs * self.outputs

    @property
    def params(self) -> int:
        """With the batch norm folded in, which leaves a bias."""
        return self.multiplies + self.outputs


@dataclass(frozen=True)
class ResidualBlock:
    name: str
    first: Convolution
    second: Convolution
    shortcut: Convolution | None

    @property
    def convolutions(self) -> tuple[Convolution, ...]:
        return (self.first, self.second, *([self.shortcut] if self.shortcut else []))


STEM = Convolution("conv1", "bn1", inputs=3, outputs=64, kernel=7, stride=2)


def resnet18_blocks(stages: int) -> list[ResidualBlock]:
    """The blocks that follow the stem and its max pool, two a stage."""
    if not 1 <= stages <= len(STAGE_WIDTHS):
        raise ValueError(f"ResNet-18 has stages 1 to {len(STAGE_WIDTHS)}, not {stages}.")
    blocks = []
    inputs = STEM.outputs
    for stage, width in enumerate(STAGE_WIDTHS[:stages], start=1):
        blocks.append(_block(f"layer{stage}.0", inputs, width))
        blocks.append(_block(f"layer{stage}.1", width, width))
        inputs = width
    return blocks


def resnet18_convolutions(stages: int = len(STAGE_WIDTHS)) -> list[Convolution]:
    return [STEM, *(each for block in resnet18_blocks(stages) for each in block.convolutions)]


def resnet18_cost(shape: tuple[int, ...], stages: int) -> tuple[tuple[int, int, int], int, int]:
    """The output shape, parameters and FLOPs of the first stages, on images of this shape."""

    def size(stride: int) -> tuple[int, int]:
        return math.ceil(shape[0] / stride), math.ceil(shape[1] / stride)

    multiplies = STEM.multiplies * math.prod(size(STEM.stride))
    stride = STEM.stride * 2  # the max pool
    for block in resnet18_blocks(stages):
        stride *= block.first.stride
        multiplies += sum(each.multiplies for each in block.convolutions) * math.prod(size(stride))
    params = sum(each.params for each in resnet18_convolutions(stages))
    return (*size(stride), STAGE_WIDTHS[stages - 1]), params, 2 * multiplies


def _block(name: str, inputs: int, width: int) -> ResidualBlock:
    stride = 1 if inputs == width else 2
    shortcut = Convolution(f"{name}.downsample.0", f"{name}.downsample.1", inputs, width, 1, stride)
    return ResidualBlock(
        name,
        first=Convolution(f"{name}.conv1", f"{name}.bn1", inputs, width, 3, stride),
        second=Convolution(f"{name}.conv2", f"{name}.bn2", width, width, 3, 1),
        shortcut=shortcut if stride > 1 else None,
    )
