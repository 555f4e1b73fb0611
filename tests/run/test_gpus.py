"""Whole runs on GPUs that are only simulated, on a simulated clock."""

import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import nas_a3c
from nas_a3c.datasets import Split
from nas_a3c.evaluator import hardware
from nas_a3c.evaluator.jobs import Calibrate, Calibration, Probe, Trained
from nas_a3c.executors import JobError, local, trainers
from nas_a3c.inputs import InputSpec
from nas_a3c.layers.cost import Speed
from nas_a3c.modes import choosing
from nas_a3c.run import budget, opening, publish
from nas_a3c.settings import make_settings
from tests.networks import task
from tests.predictions import scoring
from tests.running import query

# Measured on an H200: a network of 579 MFLOP, and the least that any step takes.
WIDE_FLOPS, WIDE_SECONDS, LEAST_STEP, COMPILING, VALIDATING = 579e6, 1 / 116_000, 3.5e-3, 9.9, 1.4
H200 = Speed(WIDE_SECONDS / WIDE_FLOPS, 0, False, LEAST_STEP, COMPILING)
START_UP = 25.0
GPU = hardware.Gpu("0", bfloat16=True)


class Simulated:
    """Jobs that the main thread sets off together begin together, and take turns on a GPU."""

    def __init__(self, gpus):
        self.trainers = [SimpleNamespace(free=0.0, holds=None, gpu=n % gpus) for n in range(6)]
        self.gpu_free, self.busy, self.began = [0.0] * gpus, [0.0] * gpus, START_UP
        self._lock, self._cards = threading.Lock(), iter(self.trainers)

    def now(self):
        if threading.current_thread() is threading.main_thread():
            self.began = max(self.began, *(each.free for each in self.trainers))
        return max(self.began, min(each.free for each in self.trainers))

    def capacity(self):
        return len(self.trainers)

    def run(self, job):
        if isinstance(job, Calibrate):
            return Calibration("H200", True, H200, str(next(self._cards, self.trainers[0]).gpu))
        with self._lock:
            now, network = self.now(), local.compiled_for(job)
            trainer = min(self.trainers, key=lambda e: (max(now, e.free), e.holds != network))
            building, trainer.holds = COMPILING * (trainer.holds != network), network
            ready = max(now, trainer.free) + building
            if isinstance(job, Probe):
                trainer.free = ready + VALIDATING
                return [scoring(1, job.images)] * (1 + len(job.changes))
            spec, images = job.spec, job.spec.method.validation_images or 5_000
            step = H200.step(spec.network.cost, spec.method.recipe.batch)
            seconds = min(
                step * spec.method.amount.steps, (spec.method.amount.seconds or np.inf) - building
            )
            self.gpu_free[trainer.gpu] = max(ready, self.gpu_free[trainer.gpu]) + seconds
            self.busy[trainer.gpu] += seconds
            trainer.free = self.gpu_free[trainer.gpu] + VALIDATING
        found = scoring(0.9 if spec.method.amount.seconds else 0.5, images)
        return Trained("done", steps=round(seconds / step), predictions=found, weights=b"w")

    def concentrate(self, network=None):
        pass

    close = concentrate


@pytest.fixture
def cifar(digits, monkeypatch):
    """Its shapes alone. The run ends when it has chosen its model."""

    def split(count):
        images = np.broadcast_to(np.uint8(0), (count, 32, 32, 3))
        return Split(images, np.arange(count) % 10, [])

    sizes = {"train": split(45_000), "validation": split(5_000), "test": split(10_000)}
    data = replace(digits, inputs=InputSpec((32, 32, 3)), **sizes)
    monkeypatch.setattr(choosing, "load_dataset", lambda *_, **__: data)
    monkeypatch.setattr(publish, "publish", lambda *_: [])
    monkeypatch.setattr(nas_a3c.Run, "report", lambda self: None)


def simulate(monkeypatch, folder, gpus, time="2m", **settings):
    machine = Simulated(gpus)
    monkeypatch.setattr(trainers, "start", lambda *_: machine)
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=machine.now))
    monkeypatch.setattr(opening, "Clock", lambda progress, _: budget.Clock(progress, 0.0))
    nas_a3c.search(time=time, out=folder, quiet=True, **settings)
    return machine, query(folder, "SELECT flops FROM leaderboard WHERE purpose = 'final'")


def test_two_minutes_keep_an_h200_busy_and_end_with_a_large_network(cifar, monkeypatch, tmp_path):
    machine, ((flops,),) = simulate(monkeypatch, tmp_path, gpus=1)
    assert machine.now() < 120
    assert machine.busy[0] >= 0.7 * (120 - START_UP)
    assert flops / 4 >= WIDE_FLOPS


def test_the_winner_keeps_its_childs_size_though_the_search_leaves_more_time_than_planned(
    cifar, monkeypatch, tmp_path
):
    # Compiling takes just over this share of the planned final training, and under it of the real.
    monkeypatch.setattr("nas_a3c.modes.methods.trained.COMPILING_SHARE", 0.99 * COMPILING / 420)
    _, ((flops,),) = simulate(monkeypatch, tmp_path, gpus=1, time="10m", strategy="none")
    assert query(tmp_path, "SELECT plan ->> '$.plan.final_seconds' > 450 FROM run") == [(1,)]
    # The stand-in finds both flips safe, so the model averages four images.
    assert query(tmp_path, "SELECT 4 * flops FROM first_scores") == [(flops,)]


def test_a_limit_on_trials_leaves_the_winner_all_of_the_time(cifar, monkeypatch, tmp_path):
    machine, _ = simulate(monkeypatch, tmp_path, gpus=1, time="5m", trials=2)
    assert 0.9 * 300 < machine.now() < 300


def interrupted_on_a_cpu(monkeypatch, folder, **settings):
    def on_a_cpu(job):
        if not isinstance(job, Calibrate):
            raise KeyboardInterrupt
        return Calibration("CPU", False, Speed(1e-10))

    cpu = SimpleNamespace(run=on_a_cpu, capacity=lambda: 1, close=lambda: None)
    monkeypatch.setattr(trainers, "start", lambda *_: cpu)
    with pytest.raises(KeyboardInterrupt):
        nas_a3c.search(time="2m", out=folder, quiet=True, **settings)
    monkeypatch.setattr(opening, "load_same_dataset", lambda *_: choosing.load_dataset())


def test_a_grown_run_keeps_its_depth_on_a_gpu(cifar, monkeypatch, tmp_path):
    interrupted_on_a_cpu(monkeypatch, tmp_path, episode="grow", strategy="random")
    simulate(monkeypatch, tmp_path, gpus=1, resume=True)
    stored = "SELECT plan ->> '$.notes.grow.depth', plan ->> '$.plan.device.gpus' FROM run"
    assert query(tmp_path, stored) == [(5, 1)]


def test_a_run_that_moves_to_a_gpu_is_planned_for_it(cifar, monkeypatch, tmp_path):
    interrupted_on_a_cpu(monkeypatch, tmp_path)
    _, ((flops,),) = simulate(monkeypatch, tmp_path, gpus=1, resume=True)
    assert flops / 4 >= WIDE_FLOPS


class Unusable:
    """A trainer process whose GPU the framework does not see, or cannot run on."""

    error = None

    def __init__(self, setup, placement):
        self.placement = placement

    def run(self, job):
        if self.placement.gpu and self.error:
            raise JobError(self.error)
        if not isinstance(job, Calibrate):
            raise KeyboardInterrupt
        return Calibration("CPU", False, Speed())

    def close(self):
        pass


@pytest.fixture
def listed_gpu(monkeypatch):
    monkeypatch.setattr(hardware, "find_gpus", lambda: (GPU,))
    monkeypatch.setattr(hardware, "usable_cores", lambda: 3)
    monkeypatch.setattr(hardware, "usable_memory", lambda: 2**40)
    monkeypatch.setattr(local, "TrainerProcess", Unusable)


@pytest.mark.parametrize(("error", "told"), [(None, ".[gpu]"), ("No kernel image", "No kernel")])
def test_a_gpu_of_no_use_leaves_a_plan_for_the_cores(
    listed_gpu, monkeypatch, tmp_path, capsys, error, told
):
    monkeypatch.setattr(Unusable, "error", error)
    with pytest.raises(KeyboardInterrupt):
        nas_a3c.search(out=tmp_path / "auto")
    said = capsys.readouterr().err
    assert (told in said, "Training on CPU, 3 at a time." in said) == (True, True)
    assert query(tmp_path / "auto", "SELECT plan ->> '$.plan.device.gpus' FROM run") == [(0,)]
    with pytest.raises(nas_a3c.InputError, match="No kernel" if error else "found no GPU"):
        nas_a3c.search(out=tmp_path / "gpu", device="gpu")


def test_only_the_trainer_that_has_the_winner_compiled_stays_on_the_gpu(listed_gpu, monkeypatch):
    closed, executor = [], local.LocalExecutor(None, [hardware.Placement(1, GPU)] * 3)
    monkeypatch.setattr(Unusable, "close", lambda self: closed.append(self))
    monkeypatch.setattr(Unusable, "run", lambda self, job: self)
    winner = task().named("conv(width=8)")
    holder = executor.run(Probe(winner, b"", (), 1))
    executor.concentrate(winner)
    assert (len(closed), holder in closed, executor.run(Calibrate(False))) == (2, False, holder)


@pytest.mark.parametrize(("works", "side"), [(True, 208), (False, 88)])
def test_photos_are_sized_for_a_gpu_only_if_it_works(listed_gpu, monkeypatch, works, side):
    monkeypatch.setattr(trainers, "gpu_works", lambda gpu: works)
    assert choosing.photo_side(make_settings({"time": "15m"}), False, 6_000) == side


def test_the_callers_process_builds_on_its_cpu_and_takes_gpu_memory_only_on_demand(
    cifar, monkeypatch, tmp_path
):
    import os

    from nas_a3c.frameworks import keras

    seen = []
    monkeypatch.delenv("TF_FORCE_GPU_ALLOW_GROWTH", raising=False)
    monkeypatch.setattr(publish, "publish", lambda *_: seen.append(list(scopes)) or [])
    scopes, real = [], keras.device
    monkeypatch.setattr(keras, "device", lambda name: scopes.append(name) or real(name))
    simulate(monkeypatch, tmp_path, gpus=1)
    assert (seen[0][0], os.environ["TF_FORCE_GPU_ALLOW_GROWTH"]) == ("cpu:0", "true")
