"""The engineer's way to a small classifier of photos: timm's MobileNetV2, fine-tuned in PyTorch.

    python -m benchmarks.timm_peer --timm OTHER_ENV/bin/python --dataset PHOTOS --time 3m

It learns from a search's training and validation images, and is scored on the same test split, in
floats. `timm_finetune.py` does the training, in an environment that has timm.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STARTED = time.monotonic()

import numpy as np  # noqa: E402

from nas_a3c import datasets  # noqa: E402
from nas_a3c.run.description import choose_target  # noqa: E402
from nas_a3c.settings import make_settings, parse_duration  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--timm", default=sys.executable, help="A Python that has timm.")
    parser.add_argument("--time", default="3m")
    for name in ("--dataset", "--seed"):
        parser.add_argument(name)
    options = vars(parser.parse_args())
    python, seconds = options.pop("timm"), parse_duration("--time", options.pop("time"))
    settings = make_settings(options)
    data = datasets.load(settings.dataset, settings, default_side=lambda _: 224)
    target, known = choose_target(settings, data), (data.train, data.validation)
    if target.kind != "classification":
        parser.error("this peer takes photos with one class each")
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(
            exchange := Path(scratch, "arrays.npz"),
            images=np.concatenate([split.images for split in known]),
            labels=np.concatenate([split.labels for split in known]),
            test=data.test.images,
            is_balanced=target.metric == "balanced_accuracy",
            seed=settings.seed,
            deadline=time.time() + seconds - (time.monotonic() - STARTED),
        )
        program = Path(__file__).with_name("timm_finetune.py")
        done = subprocess.run([python, "-P", program, exchange], check=True, stdout=subprocess.PIPE)
    result = json.loads(done.stdout)
    score = target.figures(np.array(result.pop("answers")), data.test.labels)[target.metric]
    result |= {"metric": target.metric, "images": {"test": len(data.test)}}
    print(json.dumps(result | {"best": {f"test_{target.metric}": score}}))


if __name__ == "__main__":
    main()
