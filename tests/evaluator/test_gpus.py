from types import SimpleNamespace

import pynvml
import pytest

from nas_a3c.evaluator import gpus
from nas_a3c.evaluator.gpus import Gpu, visible

CARDS = Gpu("GPU-a", True, 5), Gpu("GPU-b", True, 7)


@pytest.mark.parametrize(
    ("names", "found"),
    [
        *[(none, []) for none in ("", "-1", "NoDevFiles", "2", "0,0", "GPU-", "MIG-y", "a")],
        (None, [("GPU-a", 5), ("GPU-b", 7)]),
        ("1", [("1", 7)]),
        ("1,5,0", [("1", 7)]),
        ("0,-1,1", [("0", 5)]),
        ("GPU-b, GPU-a", [("GPU-b", 7), ("GPU-a", 5)]),
        ("MIG-x", [("MIG-x", 1)]),
        ("MIG-GPU-a/1/0", [("MIG-GPU-a/1/0", None)]),
    ],
)
def test_a_job_uses_only_the_gpus_it_was_given(names, found):
    chosen = visible(CARDS, [Gpu("MIG-x", True, 1)], names)
    assert [(each.identifier, each.free_bytes) for each in chosen] == found


@pytest.fixture
def driver(monkeypatch):
    """An old card in exclusive mode that tells no memory, and a new one with one slice."""

    def told(answers):
        def ask(*question):
            if question not in answers:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return answers[question]

        return ask

    free = SimpleNamespace
    functions = {
        "Init": {(): None},
        "Shutdown": {(): None},
        "DeviceGetCount": {(): 2},
        "DeviceGetHandleByIndex": {(0,): "old", (1,): "new"},
        "DeviceGetUUID": {("old",): "GPU-o", ("new",): "GPU-n", ("slice",): "MIG-s"},
        "DeviceGetCudaComputeCapability": {("old",): (7, 5), ("new",): (9, 0)},
        "DeviceGetMemoryInfo": {("new",): free(free=80), ("slice",): free(free=10)},
        "DeviceGetComputeMode": {("old",): pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS},
        "DeviceGetMaxMigDeviceCount": {("new",): 3},
        "DeviceGetMigDeviceHandleByIndex": {("new", 2): "slice"},
    }
    for name, answers in functions.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", told(answers))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return functions


def test_each_card_is_described_as_far_as_its_driver_answers(driver, monkeypatch):
    assert gpus.find_gpus.__wrapped__() == (Gpu("GPU-o", False, None, True), Gpu("GPU-n", True, 80))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-s")
    assert [each.free_bytes for each in gpus.find_gpus.__wrapped__()] == [10]


@pytest.mark.parametrize("broken", ["Init", "DeviceGetCount", "DeviceGetUUID"])
def test_a_driver_that_fails_leaves_no_gpus(driver, broken):
    driver[broken].clear()
    assert gpus.find_gpus.__wrapped__() == ()
