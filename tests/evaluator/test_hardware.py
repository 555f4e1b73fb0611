import pytest

from nas_a3c import InputError
from nas_a3c.evaluator import hardware
from nas_a3c.evaluator.hardware import Gpu, parse_gpus, place

GIB = 2**30
LISTING = "0, GPU-a, 9.0\n1, GPU-b, 9.0\n"


@pytest.mark.parametrize(
    ("workers", "cores", "memory", "threads"),
    [(None, 2, 24, [1, 1]), (None, 8, 5, [4, 4]), (None, 4, 1, [4]), (3, 8, 64, [2, 2, 2])],
)
def test_trainers_follow_cores_and_memory_without_oversubscribing(workers, cores, memory, threads):
    assert [each.threads for each in place(workers, cores, memory * GIB, ())] == threads


def test_trainers_take_turns_on_each_gpu():
    def visible(workers):
        placements = place(workers, 16, 64 * GIB, parse_gpus(LISTING, None))
        return [each.environment()["CUDA_VISIBLE_DEVICES"] for each in placements]

    assert visible(None) == ["GPU-a", "GPU-b"] * 4
    assert visible(3) == ["GPU-a", "GPU-b", "GPU-a"]


@pytest.mark.parametrize(
    ("visible", "found"),
    [
        *[(none, []) for none in ("", "-1", "NoDevFiles", "2", "0,0", "GPU-", "MIG-y", "a")],
        ("1", ["1"]),
        ("1,5,0", ["1"]),
        ("0,-1,1", ["0"]),
        ("GPU-b, GPU-a", ["GPU-b", "GPU-a"]),
        ("MIG-x", ["MIG-x"]),
        ("MIG-GPU-a/1/0", ["MIG-GPU-a/1/0"]),
    ],
)
def test_a_job_uses_only_the_gpus_it_was_given(visible, found):
    assert [gpu.identifier for gpu in parse_gpus(LISTING, visible, ["MIG-x"])] == found


def test_older_gpus_train_in_float32():
    assert parse_gpus("0, GPU-t, 7.5\n", None) == (Gpu("GPU-t", bfloat16=False),)


def test_asking_for_a_missing_gpu_names_the_extra(monkeypatch):
    monkeypatch.setattr(hardware, "find_gpus", tuple)
    with pytest.raises(InputError, match=r"\[gpu\]"):
        hardware.place_here(None, "gpu")


def test_the_coordinator_measures_latency_with_tensorflows_own_kernels(monkeypatch):
    environment = {}
    monkeypatch.setattr(hardware.os, "environ", environment)
    hardware.confine_this_process()
    assert environment["CUDA_VISIBLE_DEVICES"] == "-1"
    assert "TF_ENABLE_ONEDNN_OPTS" not in environment
