"""AutoKeras with its defaults, stopped at the limit. The answer is its best model by then."""

import contest  # isort: skip (starts the clock)

import contextlib
import sys

import autokeras
import keras
import numpy as np


class OutOfTime(BaseException):
    """Not an `Exception`, which the tuner would take for a failed trial."""


class Referee(keras.callbacks.Callback):
    """AutoKeras copies its callbacks for each trial, so the best so far lives on the class."""

    best: tuple = (-1.0, None, None)

    def on_epoch_end(self, epoch, logs=None):
        self._consider(logs.get("val_accuracy", -1.0))

    def on_train_batch_end(self, batch, logs=None):
        if contest.seconds_left() <= 0:
            images, labels = contest.split("validation")
            predicted = self.model.predict(images.astype(np.float32), verbose=0).argmax(axis=1)
            self._consider(np.mean(predicted == labels))
            raise OutOfTime

    def _consider(self, accuracy):
        if accuracy > Referee.best[0]:
            Referee.best = accuracy, self.model, self.model.get_weights()


def main() -> None:
    classifier = autokeras.ImageClassifier(
        seed=contest.SEED, directory=contest.WORK, overwrite=True
    )
    train, validation = contest.split("train"), contest.split("validation")
    with contextlib.suppress(OutOfTime), contextlib.redirect_stdout(sys.stderr):
        classifier.fit(*train, validation_data=validation, callbacks=[Referee()], verbose=0)
    _, model, weights = Referee.best
    model.set_weights(weights)
    contest.report(model)


if __name__ == "__main__":
    main()
