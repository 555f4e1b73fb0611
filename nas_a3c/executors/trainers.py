"""Starting a run's trainers, and finding out what they run on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nas_a3c.datasets import Dataset
from nas_a3c.display import Display
from nas_a3c.errors import InputError, NasError
from nas_a3c.evaluator import hardware
from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.jobs import Calibrate, Calibration
from nas_a3c.executors import Executor, JobError, TrainerFault, TrainerSetup
from nas_a3c.executors.calls import all_at_once, run_with_retry
from nas_a3c.executors.local import LocalExecutor, gpu_works
from nas_a3c.executors.process import end_unclaimed, start_early
from nas_a3c.settings import Settings


def expected_device(settings: Settings) -> Device:
    """Guess the trainers' device. This is slow where there is a GPU, which is tried first."""
    gpus = hardware.find_gpus() if settings.device != "cpu" and not settings.scheduler else ()
    return Device.expected(hardware.usable_cores(), bool(gpus) and gpu_works(gpus[0]))


@contextmanager
def head_start(settings: Settings) -> Iterator[None]:
    """Let the trainers of this machine's GPUs import their framework while the data is read."""
    if settings.device != "cpu" and not settings.workers:
        for placement in hardware.place_here(None, "auto"):
            # A card that admits one process may yet be tried by `expected_device`.
            if placement.gpu and not placement.gpu.is_exclusive:
                start_early(placement)
    try:
        yield
    finally:
        end_unclaimed()


def start(
    settings: Settings, dataset: Dataset, count: int | None, display: Display, client: Any = None
) -> Executor:
    """Start `count` trainers on this machine, or use the workers of a Dask `client`."""
    setup = TrainerSetup(dataset.folder, settings.cache_size, settings.stall_timeout)
    if client is not None:
        from nas_a3c.executors.cluster import DaskExecutor

        return DaskExecutor(setup, client, settings.device, display.say)
    executor = LocalExecutor(setup, hardware.place_here(count, settings.device))
    end_unclaimed()
    return executor


def wake(
    executor: Executor, settings: Settings, count: int | None, timed: bool, display: Display
) -> list[Calibration]:
    """Calibrate every trainer. Under --device auto, all move to the CPU if a GPU fails."""

    def calibrate(number: int) -> Calibration | NasError:
        try:
            return run_with_retry(executor, Calibrate(timed, leads=number == 0))
        except (JobError, TrainerFault) as error:
            return error

    # All at once, because that is how they will work.
    answers = all_at_once(executor, calibrate, range(max(1, executor.capacity())))
    found = [each for each in answers if isinstance(each, Calibration)]
    error = next((each for each in answers if isinstance(each, NasError)), None)
    on_gpus = not error and all(each.gpu for each in found)
    if settings.device == "gpu" and not on_gpus:
        failed = f"A training step failed on the GPU. {error}"
        raise InputError(failed if error else hardware.NO_GPU)
    if isinstance(executor, LocalExecutor) and executor.uses_gpus and not on_gpus:
        failed = f"A training step failed on the GPU, so the CPU is used. {error}"
        display.say(failed if error else hardware.UNUSED_GPU)
        executor.restart(hardware.place_here(count, "cpu"))
        return wake(executor, settings, count, timed, display)
    if error:
        raise error
    return found
