"""What an int8 export's check says, beside what the test split then shows.

    python -m benchmarks.int8_checks RUN [RUN ...]

The runs' data must still be in the cache.
"""

import sys
import tempfile
from pathlib import Path

from nas_a3c.api.exporting import export
from nas_a3c.datasets import cache
from nas_a3c.display import Display
from nas_a3c.export.runtimes import open_model
from nas_a3c.store import RunFolder


def main() -> None:
    for run in map(RunFolder, map(Path, sys.argv[1:])):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "model.tflite")
            said = export(run, file, Display(), None, None, "int8", None, None, False)
            print(run.path, *said, sep="\n  ")
            models = open_model(file), open_model(run.model)
            card = models[1].card
            dataset = cache.with_fingerprint(card.data or "")
            assert dataset, "Its data is no longer cached."
            test, inputs = dataset.test, dataset.inputs.from_grid(dataset.test.images)
            answers = [each.card.decide(each.classify(inputs)) for each in models]
        ours, keras = (
            card.answering.scorecard(test.labels, each, test.groups).figures()[0]
            for each in answers
        )
        print(
            f"  On {len(test):,} test inputs: {ours.shown} {ours.name}, and Keras {keras.shown}. "
            f"It answers as Keras does for {card.answering.agreement(*answers):.1%}.",
            flush=True,
        )


if __name__ == "__main__":
    main()
