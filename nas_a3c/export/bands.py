"""A trained network on bands, in two parts: the front end, which needs floats, and the rest.

In Keras the Fourier transform is a convolution, which is larger than most boards' models. So an
int8 file does it by an FFT, and a header in plain C. Either feeds the same integer-only network.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nas_a3c.inference.card import ModelCard
from nas_a3c.inputs import VALUES, InputSpec
from nas_a3c.layers.front_ends import EPSILON, taper
from nas_a3c.space.design import Design

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras


@dataclass(frozen=True, eq=False)
class Bands:
    inputs: InputSpec
    window: int
    hop: int
    is_centred: bool
    shares: np.ndarray
    """The share of each frequency's power that goes to each band."""
    floor: float
    mean: np.ndarray
    deviation: np.ndarray
    """The mean and the deviation of the logarithms, for each band of each channel."""

    @classmethod
    def split(cls, model: "keras.Model", card: ModelCard) -> tuple["Bands", "keras.Model"] | None:
        """Return a model's bands and the network that reads them, or None for any other model."""
        from nas_a3c.frameworks import keras

        if not card.architecture.startswith("bands("):
            return None
        if (design := Design.parse(card.architecture)).needs_floats:
            return None
        view, (_, shares, floors, _, mean, variance) = design.branch.view, model.get_weights()[:6]
        norms = [each for each in model.layers if isinstance(each, keras.layers.BatchNormalization)]
        bands = cls(
            card.inputs,
            *(int(view["window"]), int(view["hop"]), bool(view.get("centred"))),
            *(shares[0, 0, : shares.shape[2] // 2], float(-floors[0])),
            *(mean, np.sqrt(variance + EPSILON)),
        )
        return bands, keras.Model(norms[1].output, model.output)

    @property
    def frames(self) -> int:
        return (self.inputs.grid[0] - self.window) // self.hop + 1

    @property
    def spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Each band's first frequency, and how many it has."""
        return (self.shares > 0).argmax(axis=0), (self.shares > 0).sum(axis=0)

    def card_behind(self, card: ModelCard) -> ModelCard:
        """Return the card of the network alone, which takes the bands as its input."""
        channels = len(self.mean)
        neutral = {"mean": (0.0,) * channels, "deviation": (1.0,) * channels}
        inputs = InputSpec((self.frames, 1, channels), VALUES, "none", **neutral)  # type: ignore[arg-type]
        return replace(card.taking(inputs), architecture="")

    def __call__(self, batch: Any) -> Any:
        """Work out the bands of a batch in TensorFlow, with only operations that LiteRT has."""
        import tensorflow as tf

        (steps, _, channels), (factor, offset) = self.inputs.grid, self.inputs.scaling
        batch = tf.cast(batch, tf.float32)
        if self.inputs.channels_first:
            batch = tf.transpose(tf.reshape(batch, (-1, channels, steps)), (0, 2, 1))
        signal = tf.reshape(batch, (-1, steps, channels)) * factor + offset
        hops = signal[:, : steps // self.hop * self.hop]
        hops = tf.reshape(tf.transpose(hops, (0, 2, 1)), (-1, steps // self.hop, self.hop))
        parts = [hops[:, n : n + self.frames] for n in range(self.window // self.hop)]
        frames = tf.concat(parts, axis=2) * np.float32(taper(self.window) / np.sqrt(self.window))
        power = tf.square(tf.abs(tf.signal.rfft(frames)))
        firsts, counts = self.spans
        places = (firsts[:, None] + np.arange(counts.max())).clip(max=len(self.shares) - 1)
        shares = np.take_along_axis(self.shares.T, places, 1)
        shares *= np.arange(counts.max()) < counts[:, None]
        bands = tf.reduce_sum(tf.gather(power, places.astype(np.int32), axis=2) * shares, axis=3)
        logs = tf.math.log(bands + self.floor)
        if self.is_centred:
            logs -= tf.reduce_mean(logs, axis=1, keepdims=True)
        logs = tf.transpose(tf.reshape(logs, (-1, channels, *logs.shape[1:])), (0, 2, 1, 3))
        return (tf.reshape(logs, (-1, self.frames, 1, len(self.mean))) - self.mean) / self.deviation
