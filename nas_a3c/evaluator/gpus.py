"""The GPUs that this process may use. NVML is asked, as a framework would take memory on each."""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import pynvml

BFLOAT16_SINCE = 8
"""The compute capability from which it is fast."""


@dataclass(frozen=True)
class Gpu:
    identifier: str
    """As CUDA_VISIBLE_DEVICES takes it."""
    bfloat16: bool
    free_bytes: int | None = None
    """None where the driver does not say, as for memory that the CPU shares."""
    is_exclusive: bool = False
    """Whether it admits only one process."""


@cache
def find_gpus() -> tuple[Gpu, ...]:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return ()
    try:
        handles = list(map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount())))
        cards = [_described(each, each) for each in handles]
        slices = [_described(each, card) for card in handles for each in _slices_of(card)]
    except pynvml.NVMLError:
        return ()
    finally:
        pynvml.nvmlShutdown()
    return visible(cards, slices, os.environ.get("CUDA_VISIBLE_DEVICES"))


def visible(cards: Sequence[Gpu], slices: Sequence[Gpu], names: str | None) -> tuple[Gpu, ...]:
    """As CUDA reads `names`: up to the first name of no device, and not at all if one repeats."""
    if names is None:
        return tuple(cards)
    # CUDA may number unlike cards in another order than NVML does.
    bfloat16 = all(each.bfloat16 for each in cards)

    def called(name: str) -> Gpu | None:
        if name.isdecimal():
            return cards[int(name)] if int(name) < len(cards) else None
        if name.startswith("MIG-GPU-"):  # An older form, which names a slice by its card.
            card = called(name.removeprefix("MIG-").partition("/")[0])
            return card and replace(card, free_bytes=None)
        known = [each for each in (*cards, *slices) if each.identifier.startswith(name)]
        return known[0] if name.startswith(("GPU-", "MIG-")) and len(known) == 1 else None

    listed = list(itertools.takewhile(called, map(str.strip, names.split(","))))
    found = ((name, called(name)) for name in listed if len(set(listed)) == len(listed))
    return tuple(replace(gpu, identifier=name, bfloat16=bfloat16) for name, gpu in found if gpu)


def _described(device: Any, card: Any) -> Gpu:
    """The device is the card itself, or a slice of it."""
    free, mode = None, pynvml.NVML_COMPUTEMODE_DEFAULT
    with suppress(pynvml.NVMLError):
        free = pynvml.nvmlDeviceGetMemoryInfo(device).free
    with suppress(pynvml.NVMLError):
        mode = pynvml.nvmlDeviceGetComputeMode(card)
    capability, _ = pynvml.nvmlDeviceGetCudaComputeCapability(card)
    is_exclusive = mode != pynvml.NVML_COMPUTEMODE_DEFAULT
    return Gpu(pynvml.nvmlDeviceGetUUID(device), capability >= BFLOAT16_SINCE, free, is_exclusive)


def _slices_of(card: Any) -> Iterator[Any]:
    """Most cards cannot be sliced, and those that can have gaps among the numbers."""
    with suppress(pynvml.NVMLError):
        for number in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(card)):
            with suppress(pynvml.NVMLError):
                yield pynvml.nvmlDeviceGetMigDeviceHandleByIndex(card, number)
