"""Changes to inputs that keep their labels. `ops` is NumPy, or `keras.ops` for data on a device."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nas_a3c.evaluator.camera import Camera, retaken
from nas_a3c.layers.choices import Choice
from nas_a3c.layers.cost import Shape, Sides, pair
from nas_a3c.space.design import CAMERA

MEASURED = "auto", "camera"
"""With these values of `--augment`, mirrors and shifts are chosen by measurement."""

SHIFT_SHARE = 1 / 15
SHIFTING_EPOCHS = 10
"""Shifts slow learning down, and pay only when images come round this many times."""

CALM_SHARE = 0.25
"""In this last share of a training, pictures are only mirrored and shifted."""

VARIED, VARIED_THROUGHOUT = 1 / 2, 3 / 4
"""The share of a batch that gets a camera's changes, by default and with `--augment camera`."""

_NOISY, _QUIETEST = 0.6, 0.04
"""The share of sounds that get a hiss, and its lowest level against its highest."""

_CACHED_VALUES = 50_000
_NONE = np.zeros((), np.float32)
_FIELDS = {"upend": "flip_vertical", "erase": "cutmix"}
"""A design's text has its own words for these fields."""


class Draws(NamedTuple):
    """The changes to one batch, in few enough numbers to send to a GPU."""

    rows: Any
    columns: Any
    """The sum of a row's and a column's entry is the index of the pixel's source in the batch."""
    gains: Any
    patch_rows: Any
    patch_columns: Any
    fractions: Any
    hiss: Any
    """A sound's steps lie `fractions` of the way to the next, and get `hiss`. Others have 0."""
    camera_gains: Any = _NONE
    blurs: Any = _NONE
    levels: Any = _NONE
    grain: Any = _NONE
    """A camera's changes to the first pictures of the batch. The others stay clean."""


@dataclass(frozen=True)
class Augmentation:
    """The options of a design's `augment` part."""

    flip: bool = False
    flip_vertical: bool = False
    turn: bool = False
    """Swaps rows and columns of square inputs, which with both flips gives the quarter turns."""
    shift: Sides = 0
    zoom: float = 0.0
    gain: float = 0.0
    """The logarithm of the most that values are scaled by, as `zoom` is for the sides."""
    cutmix: float = 0.0
    """The side of a patch that is taken from another input, as a share of the input's own."""
    noise: float = 0.0
    """For a sound: the loudest hiss that is added, as a share of its own level."""
    camera: Camera = Camera()  # noqa: RUF009 (it is frozen)
    throughout: bool = False
    """Whether the camera's changes reach more pictures, and go on to the end of the training."""

    @classmethod
    def of(cls, part: Choice) -> "Augmentation":
        options: dict[str, Any] = {_FIELDS.get(name, name): value for name, value in part.options}
        options.pop("average", None)  # That is for answering, not for training.
        camera = Camera(**{name: options.pop(name) for name in CAMERA if name in options})
        return cls(**options, camera=camera)

    def at(self, progress: float, grid: Shape) -> "Augmentation":
        """Return the augmentation for this much `progress`. Pictures end without distortions."""
        if progress < 1 - CALM_SHARE or grid[1] == 1:
            return self
        camera = self.camera if self.throughout else Camera()
        return replace(self, zoom=0.0, gain=0.0, cutmix=0.0, camera=camera)

    def draw(self, shape: Shape, odd: np.ndarray, rng: np.random.Generator) -> Draws:
        """Draw the random changes for one batch. Inputs are mirrored where `odd` is true."""
        count, reach = len(odd), np.array(pair(self.shift))[:, None]
        coins, shifts = np.zeros((2, count), bool), np.zeros((2, count), int)
        zooms = np.ones((2, count))
        if self._moves:
            coins = rng.random((2, count)) < 0.5
            shifts = rng.integers(-reach, reach + 1, (2, count))
            zooms = np.exp(rng.uniform(-self.zoom, self.zoom, (2, count)))
        moves = odd & self.flip, coins[0] & self.flip_vertical, coins[1] & self.turn
        gains = np.exp(rng.uniform(-self.gain, self.gain, count) if self.gain else np.zeros(count))

        def span(length: int) -> np.ndarray:
            distances = np.abs(np.arange(length) + 0.5 - length * rng.random((count, 1)))
            return distances <= max(1, length * self.cutmix) / 2

        # Half the inputs get a patch of the one before (Yun et al., 2019).
        down, across = span(shape[0]), span(shape[1])
        down &= (rng.random((count, 1)) < 0.5) & (self.cutmix > 0)
        rows, columns = _sources(shape, shifts, zooms, *moves)
        fractions = hiss = np.zeros((count, 1), np.float32)
        if self.noise and shape[1] == 1:
            rows, fractions = _between_steps(shape[0], shifts[0], zooms[0], moves[1])
            levels = self.noise * _QUIETEST ** rng.random(count) * (rng.random(count) < _NOISY)
            hiss = np.float32(levels[:, None]) * rng.standard_normal((count, shape[0]), np.float32)
        varied = int(count * (VARIED_THROUGHOUT if self.throughout else VARIED))
        camera = self.camera.draw(varied, shape, rng) if self.camera else ()
        return Draws(rows, columns, np.float32(gains), down, across, fractions, hiss, *camera)

    def apply(self, inputs: Any, draws: Draws, ops: Any = np) -> Any:
        if draws.hiss.shape[1] > 1:
            before, after = (_gather(inputs, draws.rows + n, draws.columns, ops) for n in (0, 1))
            inputs = before + (after - before) * draws.fractions[:, :, None, None]
            inputs += ops.std(inputs, axis=1, keepdims=True) * draws.hiss[:, :, None, None]
        elif self._moves:
            inputs = _gather(inputs, draws.rows, draws.columns, ops)
        if self.gain:
            inputs = inputs * draws.gains[:, None, None, None]
        if self.cutmix:
            # NumPy is several times slower with a mask that it must spread over the channels.
            across = ops.repeat(draws.patch_columns[:, None, :, None], inputs.shape[-1], axis=-1)
            patches = draws.patch_rows[:, :, None, None] & across
            inputs = ops.where(patches, ops.roll(inputs, 1, axis=0), inputs)
        return _with_camera(inputs, draws, ops) if len(draws.grain.shape) else inputs

    def surely(self, inputs: np.ndarray) -> np.ndarray:
        """Apply each change in full, to test whether it keeps the label."""
        count = len(inputs)
        # Directions must not alternate, as the classes of a stratified split may do so too.
        signs = np.random.default_rng(count).permutation(1 - 2 * (np.arange(count) % 2))
        shifts = np.array(pair(self.shift))[:, None] * signs
        moves = (np.full(count, each) for each in (self.flip, self.flip_vertical, self.turn))
        zooms = np.exp(self.zoom * np.stack([signs, signs]))
        moved = _gather(inputs, *_sources(inputs.shape[1:], shifts, zooms, *moves), np)
        if self.noise:  # Of the usual loudness.
            hiss = np.random.default_rng(0).standard_normal(moved.shape, np.float32)
            moved = moved + hiss * moved.std(axis=1, keepdims=True) * self.noise * _QUIETEST**0.5
        if self.camera:
            moved = retaken(moved, *self.camera.extremes(signs, moved.shape[1:]))
        return (moved * np.exp(self.gain * signs)[:, None, None, None]).astype(np.float32)

    @property
    def _moves(self) -> bool:
        return any([self.flip, self.flip_vertical, self.turn, *pair(self.shift), self.zoom])


ANY = Augmentation(flip=True, gain=1, cutmix=1)
"""Applies whatever was drawn, so that one compiled step serves every augmentation."""


def asked_for(setting: str, grid: Shape, auto: Choice = Choice("augment")) -> Choice:  # noqa: B008
    """Translate `--augment` into a design's `augment` part. `auto` is what auto stands for."""
    if setting in MEASURED:
        return auto.but(**CAMERA, throughout=True) if setting == "camera" else auto
    shift = round(min(side for side in grid[:2] if side > 1) * SHIFT_SHARE)
    flips, shifts = setting in ("flip", "both"), setting in ("shift", "both")
    return Choice.of("augment", flip=flips, shift=shift if shifts else 0)


def _with_camera(pictures: Any, draws: Draws, ops: Any) -> Any:
    """Change the first pictures. NumPy is twice as fast on parts that fit the processor's cache."""
    count, changed = draws.blurs.shape[0], []
    size = math.ceil(_CACHED_VALUES / draws.grain.size) if ops is np else count
    for start in range(0, count, size):
        part = slice(start, min(count, start + size))
        amounts = draws.camera_gains[part], draws.blurs[part], draws.levels[part]
        changed.append(retaken(pictures[part], *amounts, draws.grain, ops))
    return ops.concatenate([*changed, pictures[count:]])


def _sources(
    shape: Shape, shifts: np.ndarray, zooms: np.ndarray, *moves: np.ndarray
) -> tuple[Any, Any]:
    flips, vertical_flips, turns = moves
    height, width, _ = shape

    def places(length: int, shift: np.ndarray, zoom: np.ndarray, mirror: np.ndarray) -> np.ndarray:
        nearest = np.rint(_scaled(length, zoom, mirror)).astype(int)
        return np.clip(nearest + shift[:, None], 0, length - 1)

    rows = places(height, shifts[0], zooms[0], vertical_flips)
    columns = places(width, shifts[1], zooms[1], flips)
    down, across = (np.where(turns, *steps)[:, None] for steps in ((1, width), (width, 1)))
    starts = np.arange(len(turns))[:, None] * height * width + rows * down
    return starts.astype(np.int32), (columns * across).astype(np.int32)


def _between_steps(
    steps: int, shifts: np.ndarray, zooms: np.ndarray, mirrors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Locate each new step between two old ones, as taking the nearest would crackle."""
    places = (_scaled(steps, zooms, mirrors) + shifts[:, None]).clip(0, steps - 1)
    before = places.astype(np.int32).clip(max=steps - 2)
    starts = np.arange(len(zooms), dtype=np.int32)[:, None] * steps
    return starts + before, (places - before).astype(np.float32)


def _scaled(length: int, zooms: np.ndarray, mirrors: np.ndarray) -> np.ndarray:
    centre = (length - 1) / 2
    return np.outer(np.where(mirrors, -zooms, zooms), np.arange(length) - centre) + centre


def _gather(inputs: Any, rows: Any, columns: Any, ops: Any) -> Any:
    pixels = rows[:, :, None] + columns[:, None, :]
    return ops.take(ops.reshape(inputs, (-1, inputs.shape[-1])), pixels, axis=0)
