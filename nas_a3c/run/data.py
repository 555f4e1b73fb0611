"""Loading a run's data, and making sure that it is still the same when the run goes on."""

from collections.abc import Callable
from pathlib import Path

from nas_a3c import datasets
from nas_a3c.datasets import Dataset
from nas_a3c.datasets.in_memory import Arrays
from nas_a3c.display import Display
from nas_a3c.errors import InputError
from nas_a3c.run.description import count_images
from nas_a3c.run.state import RunState
from nas_a3c.settings import ARRAYS, MINIMUM_SECONDS, Settings
from nas_a3c.store import RunInfo
from nas_a3c.text import command, format_seconds

DECODING_SHARE = 0.2
"""The user is warned if decoding the data will take more than this share of a run's time."""


def load_dataset(
    settings: Settings,
    arrays: Arrays | None,
    side: Callable[[int], int],
    display: Display,
    limit: float | None = None,
) -> Dataset:
    """Load the data and describe it to the user. Decoding counts against `limit`, in seconds."""

    def warn(expected: float) -> None:
        total = format_seconds((limit or 0) + expected)
        display.say(
            f"Warning: decoding will take about {format_seconds(expected)} of the time. To search "
            f"for as long as you meant to, give --time {total}, or run this again afterwards: "
            "decoded data is cached."
        )

    if arrays is None and settings.dataset == ARRAYS:
        raise InputError(
            "This run was given arrays. Pass them again, as dataset=(x, y) in Python with any "
            "group=, validation= and test= that it had, or as an .npz file with --dataset."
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


def require_time_after_decoding(limit: float | None, spent: float) -> None:
    if limit and limit - spent < MINIMUM_SECONDS / 2 < spent:
        raise InputError(
            f"Reading the data took {format_seconds(spent)}, which leaves too little of --time to "
            f"train in. The decoded data is cached, so run the same command again."
        )


def load_same_dataset(
    run: Path, info: RunInfo, settings: Settings, arrays: Arrays | None, display: Display
) -> Dataset:
    state = RunState.from_json(info.plan)
    side = state.image_side or max(info.input_shape)
    settings = settings.model_copy(update={"task": state.target.kind})
    dataset = load_dataset(settings, arrays, lambda _: side, display)
    if (
        dataset.fingerprint.startswith(info.fingerprint)
        and dataset.test_fingerprint.startswith(info.test_fingerprint)
        and dataset.inputs.grid == state.inputs.grid
    ):
        return dataset
    now, then = (
        "{train:,} to train, {validation:,} to validate and {test:,} to test".format(**vars(each))
        for each in (count_images(dataset), info.images)
    )
    if dataset.classes != info.classes:
        change = "its classes differ"
    elif now != then:
        change = f"it has {now}, and had {then}"
    else:
        change = "some inputs, labels or groups differ"
    anew = command("train", run, "--dataset", settings.dataset)
    raise InputError(
        f"The data has changed since this run began, or is no longer read or split as it was: "
        f"{change}. Old and new scores could not be compared. Give the original with --dataset, "
        f"or train the run's best design anew: {anew}"
    )
