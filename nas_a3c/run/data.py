"""Loading a run's images, and making sure that they are still the same."""

from collections.abc import Callable
from typing import Any

from nas_a3c import datasets
from nas_a3c.datasets import Dataset
from nas_a3c.errors import InputError
from nas_a3c.run.budget import DECODING_SHARE
from nas_a3c.run.description import count_images
from nas_a3c.run.display import Display
from nas_a3c.run.state import RunState
from nas_a3c.settings import ARRAYS, Settings
from nas_a3c.store import RunInfo
from nas_a3c.units import format_seconds

Arrays = tuple[Any, Any]


def load_dataset(
    settings: Settings,
    arrays: Arrays | None,
    side: Callable[[int], int],
    display: Display,
    limit: float | None = None,
) -> Dataset:
    """`limit` is the run's time, which decoding counts against."""

    def warn(expected: float) -> None:
        total = format_seconds((limit or 0) + expected)
        display.say(
            f"Warning: decoding will take about {format_seconds(expected)} of the time. To search "
            f"for as long as you meant to, give --time {total}, or run this again afterwards: "
            "decoded images are cached."
        )

    if arrays is None and settings.dataset == ARRAYS:
        raise InputError(
            "This run was given arrays. Pass them again, as dataset=(images, labels) in Python, "
            "or as an .npz file with --dataset."
        )
    with display.loading() as progress:
        source = settings.dataset if arrays is None else arrays
        dataset = datasets.load(
            source,
            settings,
            default_side=side,
            progress=progress,
            seconds=DECODING_SHARE * limit if limit else None,
            warn=warn,
        )
    for line in datasets.describe(dataset):
        display.say(line)
    return dataset


def load_same_dataset(
    info: RunInfo, settings: Settings, arrays: Arrays | None, display: Display
) -> Dataset:
    state = RunState.from_json(info.plan)
    side = state.image_side or max(info.input_shape)
    dataset = load_dataset(settings, arrays, lambda _: side, display)
    if (dataset.fingerprint, dataset.test_fingerprint) == (info.fingerprint, info.test_fingerprint):
        return dataset
    counts = count_images(dataset)
    if dataset.classes != info.classes:
        change = "its classes differ"
    elif counts != info.images:
        now, then = (sum(vars(each).values()) for each in (counts, info.images))
        change = f"it has {now:,} images, and had {then:,}"
    else:
        change = "some pixels or labels differ"
    raise InputError(
        f"The data has changed since this run began: {change}. Old and new scores could not be "
        "compared. Give the original with --dataset, or start a new search."
    )
