import pytest

from nas_a3c import InputError
from nas_a3c.evaluator import hardware
from nas_a3c.evaluator.gpus import Gpu
from nas_a3c.evaluator.hardware import place

GIB = 2**30


@pytest.mark.parametrize(
    ("workers", "cores", "memory", "threads"),
    [(None, 2, 24, [1, 1]), (None, 8, 5, [4, 4]), (None, 4, 1, [4]), (3, 8, 64, [2, 2, 2])],
)
def test_trainers_follow_cores_and_memory_without_oversubscribing(workers, cores, memory, threads):
    assert [each.threads for each in place(workers, cores, memory * GIB, ())] == threads


@pytest.mark.parametrize(
    ("workers", "free", "is_exclusive", "seats"),
    [
        (None, 80, False, "ab"),
        (3, 80, False, "aba"),
        (None, 1, False, "ab"),
        (4, 1, False, "abab"),
        (None, 80, True, "ab"),
        (4, 80, True, "abbb"),
    ],
)
def test_each_gpu_has_one_trainer_unless_more_are_asked_for_and_admitted(
    workers, free, is_exclusive, seats
):
    cards = Gpu("a", True, free * GIB, is_exclusive), Gpu("b", True)
    placements = place(workers, 16, 64 * GIB, cards)
    assert "".join(each.environment()["CUDA_VISIBLE_DEVICES"] for each in placements) == seats
    kept = [int(each.environment()["NAS_A3C_RESIDENT_BYTES"]) for each in placements]
    assert kept[:2] == [free * GIB // 3 // seats.count("a"), GIB]


@pytest.mark.parametrize(
    ("own", "files"),
    [
        (
            "0::/slurm/job/step\n",
            {
                "slurm/job/memory.max": "1000",
                "slurm/job/step/memory.max": "max",
                "slurm/job/cpu.max": "50000 100000",
                "slurm/cpu.max": "max 100000",
                "other/memory.max": "5",
            },
        ),
        (
            "4:memory:/slurm/job\n3:cpu,cpuacct:/slurm/job\n1:name=systemd:/other\n",
            {
                "memory/slurm/memory.limit_in_bytes": "1000",
                "cpu,cpuacct/slurm/job/cpu.cfs_quota_us": "50000",
                "cpu,cpuacct/slurm/job/cpu.cfs_period_us": "100000",
                "cpu,cpuacct/slurm/cpu.cfs_quota_us": "-1",
                "cpu,cpuacct/slurm/cpu.cfs_period_us": "100000",
            },
        ),
        ("0::/not/mounted/here\n", {"memory.max": "1000", "cpu.max": "100000 100000"}),
    ],
)
def test_the_limits_of_every_group_above_the_process_count(monkeypatch, tmp_path, own, files):
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(hardware, "CGROUPS", tmp_path)
    monkeypatch.setattr(hardware, "OWN_CGROUP", tmp_path / "own")
    monkeypatch.setattr(hardware.joblib, "cpu_count", lambda: 64)
    assert (hardware.usable_memory(), hardware.usable_cores()) == (1000, 1)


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
