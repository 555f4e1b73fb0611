"""The network that a practised engineer would train in place of searching, for the whole time.

A whitening stem after Keller Jordan's airbench, two stages, and AdamW with a linear schedule.
It shares no code with nas-a3c, so that changes there do not move this yardstick.
"""

import contest  # isort: skip (starts the clock)

import itertools

import keras
import numpy as np
from keras import layers

BATCH, PEAK_RATE, WARM_UP = 128, 0.006, 0.15


def whitening(images: np.ndarray) -> list[np.ndarray]:
    count, rows, columns, channels = images.shape
    cropped = images[:, : rows // 2 * 2, : columns // 2 * 2] / 127.5 - 1
    grid = cropped.reshape(count, rows // 2, 2, columns // 2, 2, channels)
    patches = grid.transpose(0, 1, 3, 2, 4, 5).reshape(-1, 4 * channels)
    variances, directions = np.linalg.eigh(np.cov(patches, rowvar=False))
    filters = directions / np.sqrt(variances + 5e-4)
    filters = np.hstack([filters, -filters])
    return [filters.reshape(2, 2, channels, -1), -patches.mean(axis=0) @ filters]


def network(images: np.ndarray, classes: int) -> keras.Model:
    def activate() -> list[layers.Layer]:
        return [layers.BatchNormalization(momentum=0.8, scale=False), layers.ReLU()]

    stem = layers.Conv2D(8 * images.shape[-1], 2, 2, activation="relu", trainable=False)
    stack = [keras.Input(images.shape[1:]), layers.Rescaling(1 / 127.5, -1), stem]
    for width in (64, 128) if contest.SECONDS >= 1800 else (48, 96):
        first, second = (layers.Conv2D(width, 3, padding="same", use_bias=False) for _ in "12")
        stack += [first, layers.MaxPooling2D(), *activate(), second, *activate()]
    model = keras.Sequential([*stack, layers.GlobalMaxPooling2D(), layers.Dense(classes)])
    stem.set_weights(whitening(images[:2000]))
    return model


def batches(images: np.ndarray, targets: np.ndarray, rng: np.random.Generator):
    shift = 2 if contest.SECONDS >= 600 else 0
    padded = np.pad(images, ((0, 0), (shift, shift), (shift, shift), (0, 0)), "reflect")
    crops = np.lib.stride_tricks.sliding_window_view(padded, images.shape[1:3], axis=(1, 2))
    parity = rng.integers(2, size=len(images))
    for epoch in itertools.count():
        order = rng.permutation(len(images))
        for chosen in order[: len(order) // BATCH * BATCH].reshape(-1, BATCH):
            rows, columns = rng.integers(2 * shift + 1, size=(2, BATCH))
            batch = np.moveaxis(crops[chosen, rows, columns], 1, -1)
            flip = contest.MIRROR & ((parity[chosen] + epoch) % 2 == 1)
            batch[flip] = batch[flip, :, ::-1]
            yield batch.astype(np.float32), targets[chosen]


def main() -> None:
    keras.utils.set_random_seed(contest.SEED)
    images, labels = contest.split("train")
    targets = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    model = network(images, targets.shape[1])
    loss = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1)
    model.compile(keras.optimizers.AdamW(weight_decay=0.05), loss)
    total = contest.seconds_left()
    for batch in batches(images, targets, np.random.default_rng(contest.SEED)):
        if (done := 1 - contest.seconds_left() / total) >= 1:
            break
        model.optimizer.learning_rate = PEAK_RATE * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
        model.train_on_batch(*batch)
    contest.report(model)


if __name__ == "__main__":
    main()
