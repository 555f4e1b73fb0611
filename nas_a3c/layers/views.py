"""Ways of looking at an input. Each makes a map of rows, columns and channels from its grid."""

from dataclasses import dataclass

from nas_a3c.inputs import InputSpec
from nas_a3c.layers.blocks import Block, Tensor, layers
from nas_a3c.layers.choices import Choice
from nas_a3c.layers.cost import RESHAPE, Cost, Shape, copied, pair


@dataclass(frozen=True)
class ToGrid:
    """Turns an input from the user's layout to the data set's, in the delivered model."""

    inputs: InputSpec

    def cost(self, shape: Shape) -> Cost:
        turned, reshaped = self.inputs.channels_first, len(shape) < 3
        return copied(self.inputs.grid, turned + (RESHAPE if reshaped else 0), turned + reshaped)

    def build(self, x: Tensor) -> Tensor:
        if self.inputs.channels_first:
            x = layers.Permute((*range(2, len(x.shape)), 1))(x)
        return _reshaped(x, self.inputs.grid)


@dataclass(frozen=True)
class Picture:
    """Resizes a picture: by averaging if the new size divides the old one, or else bilinearly."""

    size: str

    def cost(self, shape: Shape) -> Cost:
        changes = pair(self.size) != shape[:2]
        return copied((*pair(self.size), shape[2]), changes, changes)

    def build(self, x: Tensor) -> Tensor:
        (rows, columns), (height, width) = pair(self.size), x.shape[1:3]
        if height % rows or width % columns:
            return layers.Resizing(rows, columns)(x)
        window = height // rows, width // columns
        return x if window == (1, 1) else layers.AveragePooling2D(window)(x)


@dataclass(frozen=True)
class Sequence:
    """Reads each row, or each column, as one step with all of that line's values as channels."""

    along: str

    def cost(self, shape: Shape) -> Cost:
        rows, columns, channels = shape
        if self.along == "columns":
            return copied((columns, 1, rows * channels), 1 + RESHAPE, 2)
        return copied((rows, 1, columns * channels), RESHAPE if columns > 1 else 0, columns > 1)

    def build(self, x: Tensor) -> Tensor:
        shape = self.cost(tuple(x.shape[1:])).shape
        if self.along == "columns":
            x = layers.Permute((2, 1, 3))(x)
        return _reshaped(x, shape)


@dataclass(frozen=True)
class Planes:
    """Lays the channels side by side as one grey picture, for channels that do not line up."""

    def cost(self, shape: Shape) -> Cost:
        rows, columns, channels = shape
        return copied((rows, channels * columns, 1), 1 + RESHAPE, 2)

    def build(self, x: Tensor) -> Tensor:
        shape = self.cost(tuple(x.shape[1:])).shape
        return _reshaped(layers.Permute((1, 3, 2))(x), shape)


VIEWS: dict[str, type[Block]] = {"picture": Picture, "sequence": Sequence, "planes": Planes}


def view(part: Choice) -> Block:
    return VIEWS[part.kind](**dict(part.options))


def _reshaped(x: Tensor, shape: Shape) -> Tensor:
    return x if tuple(x.shape[1:]) == shape else layers.Reshape(shape)(x)
