"""The GPUs that this process may use. NVML is asked, as a framework would take memory on each."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, takewhile
from typing import Any

import pynvml

BFLOAT16_SINCE = 8
"""bfloat16 is fast from this compute capability on."""


@dataclass(frozen=True)
class Gpu:
    identifier: str
    """The name that CUDA_VISIBLE_DEVICES takes."""
    bfloat16: bool
    free_bytes: int | None = None
    """This is None where the driver does not say, as for memory that the CPU shares."""
    is_exclusive: bool = False
    """Whether the GPU admits only one process."""


@cache
def find_gpus() -> tuple[Gpu, ...]:
    cards, slices = [], {}
    with suppress(pynvml.NVMLError), ExitStack() as stack:
        pynvml.nvmlInit()
        stack.callback(pynvml.nvmlShutdown)
        for number in range(pynvml.nvmlDeviceGetCount()):
            with suppress(pynvml.NVMLError):  # CUDA does not count a card that it may not open.
                handle = pynvml.nvmlDeviceGetHandleByIndex(number)
                cards.append(card := _described(handle, handle))
                if pynvml.nvmlDeviceGetMigMode(handle)[0] == pynvml.NVML_DEVICE_MIG_ENABLE:
                    slices[card.identifier] = list(_slices_of(handle))
    return visible(cards, slices, os.environ.get("CUDA_VISIBLE_DEVICES"))


def visible(
    cards: Sequence[Gpu], slices: Mapping[str, Sequence[Gpu]], names: str | None
) -> tuple[Gpu, ...]:
    """Pick the devices that CUDA_VISIBLE_DEVICES `names`. A card with MIG `slices` gives those.

    CUDA reads up to the first name of no device, and takes no device if a name repeats.
    """
    if names is None:
        return tuple(each for card in cards for each in slices.get(card.identifier, [card]))
    # CUDA may number unlike cards in another order than NVML does.
    bfloat16 = all(each.bfloat16 for each in cards)

    def called(name: str) -> Gpu | None:
        if name.isdecimal():
            return cards[int(name)] if int(name) < len(cards) else None
        if name.startswith("MIG-GPU-"):  # An older form, which names a slice by its card.
            card = called(name.removeprefix("MIG-").partition("/")[0])
            return card and replace(card, identifier=name, free_bytes=None)
        known = [
            each for each in chain(cards, *slices.values()) if each.identifier.startswith(name)
        ]
        return known[0] if name.startswith(("GPU-", "MIG-")) and len(known) == 1 else None

    listed = list(takewhile(called, map(str.strip, names.split(","))))
    found: list[Gpu] = []
    for name in listed:
        if gpu := called(name):
            found += slices.get(gpu.identifier, [replace(gpu, identifier=name, bfloat16=bfloat16)])
    return tuple(found) if len(set(listed)) == len(listed) else ()


def _described(device: Any, card: Any) -> Gpu:
    free, mode = None, pynvml.NVML_COMPUTEMODE_DEFAULT
    with suppress(pynvml.NVMLError):
        free = pynvml.nvmlDeviceGetMemoryInfo(device).free
    with suppress(pynvml.NVMLError):
        mode = pynvml.nvmlDeviceGetComputeMode(card)
    capability, _ = pynvml.nvmlDeviceGetCudaComputeCapability(card)
    is_exclusive = mode != pynvml.NVML_COMPUTEMODE_DEFAULT
    return Gpu(pynvml.nvmlDeviceGetUUID(device), capability >= BFLOAT16_SINCE, free, is_exclusive)


def _slices_of(card: Any) -> Iterator[Gpu]:
    for number in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(card)):
        with suppress(pynvml.NVMLError):  # The numbers have gaps.
            yield _described(pynvml.nvmlDeviceGetMigDeviceHandleByIndex(card, number), card)
