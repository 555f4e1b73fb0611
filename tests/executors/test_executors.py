"""One contract for every executor, with real processes; then what only a cluster can do."""

import os
import pickle
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
import pytest

from nas_a3c import InputError, NasError
from nas_a3c.display import Display
from nas_a3c.errors import SearchOver
from nas_a3c.evaluator import hardware
from nas_a3c.evaluator.hardware import Placement
from nas_a3c.executors import JobError, TrainerFault, TrainerSetup, process, trainers
from nas_a3c.executors import cluster as dask_side
from nas_a3c.executors.local import LocalExecutor
from nas_a3c.settings import make_settings
from tests.cluster import Cluster
from tests.running import wait_for

ECHO, PUPPET = ("echo", None), "tests.trainers:Puppet"


@pytest.fixture(scope="module")
def setup(digits):
    return TrainerSetup(digits.folder, 10**6, stall_seconds=3, runner=PUPPET)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"), workers=2)) as running:
        yield running


def on_cluster(setup, cluster):
    return dask_side.DaskExecutor(setup, cluster.client, "cpu", print)


@pytest.fixture(params=["local", "dask"])
def executor(request, setup):
    if request.param == "local":
        made = LocalExecutor(setup, [Placement(threads=1)] * 2)
    else:
        made = on_cluster(setup, request.getfixturevalue("cluster"))
    with closing(made):
        wait_for(lambda: made.capacity() == 2)
        yield made


def in_parallel(executor, job, count=2):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(executor.run, [job] * count))


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("own", "found"), [(None, "1"), ("0", "0")])
def test_trainers_use_onednn_unless_the_user_says_otherwise(setup, monkeypatch, own, found):
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS", raising=False)
    if own:
        monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", own)
    with closing(LocalExecutor(setup, [Placement(threads=1)])) as executor:
        assert executor.run(("variable", "TF_ENABLE_ONEDNN_OPTS")) == found


def test_a_trainer_does_not_wait_on_standard_input_where_windows_would_hang_for_it(setup):
    setup = replace(setup, runner="tests.executors.witness:Witness")
    with closing(LocalExecutor(setup, [Placement(threads=1)])) as executor:
        assert executor.run(ECHO) == {"threads at the start": 1, "input is null": True}


def test_a_gpus_trainer_starts_while_the_data_loads_and_ends_if_it_is_not_needed(
    monkeypatch, digits
):
    monkeypatch.setattr(hardware, "find_gpus", lambda: (hardware.Gpu("0", bfloat16=True),))
    monkeypatch.setattr(trainers, "start_early", partial(process.start_early, runner=PUPPET))
    monkeypatch.setattr(trainers, "TrainerSetup", partial(TrainerSetup, runner=PUPPET))
    for device in ("auto", "cpu"):
        with trainers.head_start(make_settings({})):
            (early,) = (each.process for each in process._waiting.values())
            settings = make_settings({"device": device})
            with closing(trainers.start(settings, digits, 1, Display())) as executor:
                is_used = executor.run(ECHO)["pid"] == early.pid
                assert is_used == (early.poll() is None) == (device == "auto")


def test_jobs_run_side_by_side_in_other_processes_with_the_data(executor, digits):
    answers = in_parallel(executor, ("work", 0.5), count=4)
    assert len({answer["pid"] for answer in answers} - {os.getpid()}) == 2
    assert {answer["pixels"] for answer in answers} == {digits.train.images.sum()}
    assert {answer["threads"] for answer in answers} == {"1"}
    assert executor.run(("echo", b"w" * 3_000_000))["argument"] == b"w" * 3_000_000


def test_an_error_in_a_job_leaves_its_trainer_running(executor):
    before = executor.run(ECHO)["pid"]
    with pytest.raises(JobError, match="ValueError: bad block"):
        executor.run(("raise", "bad block"))
    assert executor.run(ECHO)["pid"] == before


@pytest.mark.parametrize(("action", "cause"), [("die", "signal 15"), ("hang", "hung")])
def test_a_trainer_that_dies_or_hangs_is_replaced(executor, action, cause):
    before = executor.run(ECHO)["pid"]
    with pytest.raises(TrainerFault, match=cause):
        executor.run((action, None))
    assert has_ended(before)
    assert executor.run(ECHO)["pid"] != before


def test_closing_ends_the_trainers_and_the_jobs_in_flight(executor):
    pids = [answer["pid"] for answer in in_parallel(executor, ("work", 0.5))]
    with ThreadPoolExecutor(3) as threads:
        jobs = [threads.submit(executor.run, ("work", 600)) for _ in range(3)]
        executor.close()
        assert all(isinstance(job.exception(), SearchOver) for job in jobs)
    wait_for(lambda: all(map(has_ended, pids)), 60)


def test_a_long_job_that_gives_signs_of_life_has_not_hung(setup):
    with closing(LocalExecutor(setup, [Placement(1)])) as executor:
        assert executor.run(ECHO)["pid"] == executor.run(("work", 4))["pid"]


def test_an_old_trainer_is_replaced_between_jobs(setup, monkeypatch):
    monkeypatch.setattr(process, "JOBS_PER_LIFE", 2)
    with closing(LocalExecutor(setup, [Placement(1)])) as executor:
        first, second, third = (executor.run(ECHO)["pid"] for _ in range(3))
    assert first == second != third


def test_a_trainer_ends_when_its_coordinator_dies_halfway_through_sending_a_job(setup):
    trainer = subprocess.Popen(
        [sys.executable, "-m", "nas_a3c.executors.serve", setup.runner],
        env=process.environment_of(Placement(1)),
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
    )
    try:
        trainer.stdout.close()
        trainer.stderr.close()
        with trainer.stdin:
            trainer.stdin.write(pickle.dumps(setup) + pickle.dumps(("echo", bytes(9999)))[:5000])
        assert trainer.wait(30) == 0
    finally:
        trainer.kill()


def test_a_trainer_that_cannot_start_says_why_and_is_not_taken_for_dead(setup, cluster):
    setup = replace(setup, runner="tests.executors.witness:Unusable")
    for executor in (LocalExecutor(setup, [Placement(1)]), on_cluster(setup, cluster)):
        with closing(executor), pytest.raises(InputError, match=r"^The cause\.\nThe fix\.$"):
            executor.run(ECHO)


def test_a_trainer_that_is_slow_to_exit_is_not_said_to_have_run_out_of_memory(setup):
    setup = replace(setup, runner="tests.executors.witness:Crashing")
    executor = LocalExecutor(setup, [Placement(1)])
    with closing(executor), pytest.raises(TrainerFault, match="exited with status 1"):
        executor.run(ECHO)


def test_each_dask_worker_has_its_own_copy_of_the_data_until_the_end(setup, cluster):
    with closing(on_cluster(setup, cluster)) as executor:
        wait_for(lambda: executor.capacity() == 2)
        folders = {Path(answer["folder"]) for answer in in_parallel(executor, ("work", 0.5))}
        assert len(folders - {setup.data}) == 2
    wait_for(lambda: not any(folder.exists() for folder in folders), 60)


def test_a_worker_may_join_and_die(setup, cluster, tmp_path):
    with closing(on_cluster(setup, cluster)) as executor, ThreadPoolExecutor(3) as threads:
        newcomer = cluster.add_worker()
        wait_for(lambda: executor.capacity() == 3)
        in_parallel(executor, ("work", 0.5), count=3)
        (trainer,) = psutil.Process(newcomer.pid).children()
        jobs = [threads.submit(executor.run, ("await", tmp_path / "go")) for _ in range(3)]
        try:
            wait_for(lambda: sum(map(len, cluster.client.processing().values())) == 3)
            newcomer.kill()
        finally:
            (tmp_path / "go").touch()
        (fault,) = filter(None, (job.exception() for job in jobs))
        assert isinstance(fault, TrainerFault)
        wait_for(lambda: executor.capacity() == 2 and has_ended(trainer.pid), 60)


def test_a_trainer_on_a_worker_does_not_outlive_a_killed_coordinator(setup, cluster):
    script = f"""
import os
from pathlib import PosixPath, WindowsPath
from nas_a3c.executors import TrainerSetup, cluster
cluster.LEASE_SECONDS, cluster.RENEW_SECONDS = 3, 0.2
executor = cluster.DaskExecutor({setup!r}, cluster.connect({str(cluster.file)!r}), "cpu", print)
print(executor.run(("echo", None))["pid"], flush=True)
os._exit(0)
"""
    pid = int(subprocess.check_output([sys.executable, "-c", script]))
    wait_for(lambda: has_ended(pid), 60)


def test_a_worker_with_another_version_is_named(setup, tmp_path):
    other = tmp_path / "packages" / "nas_a3c-0.0.1.dist-info"
    other.mkdir(parents=True)
    (other / "METADATA").write_text("Name: nas-a3c\nVersion: 0.0.1\n")
    with (
        closing(Cluster(tmp_path, workers=1, path=other.parent)) as cluster,
        closing(on_cluster(setup, cluster)) as executor,
        pytest.raises(NasError, match=r"its nas-a3c is 0\.0\.1"),
    ):
        executor.run(ECHO)


def test_an_unreachable_scheduler_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(dask_side, "CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot be reached"):
            dask_side.connect(f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    with pytest.raises(InputError, match="neither an address"):
        dask_side.connect(str(tmp_path / "scheduler.json"))


def test_the_cores_go_to_one_trainer_and_are_shared_out_again(setup, monkeypatch):
    monkeypatch.setattr("nas_a3c.executors.local.usable_cores", lambda: 2)
    with closing(LocalExecutor(setup, [Placement(1)] * 2)) as executor:
        executor.concentrate(None)
        assert (executor.capacity(), executor.run(("echo", 0))["threads"]) == (1, "2")
        executor.spread()
        assert (executor.capacity(), executor.run(("echo", 0))["threads"]) == (2, "1")
