"""Whole runs on GPUs that are only simulated, on a simulated clock."""

import re
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import nas_a3c
from nas_a3c.datasets import Split
from nas_a3c.evaluator import hardware
from nas_a3c.evaluator.calibration import REAL_COMPILING
from nas_a3c.evaluator.carving import sources
from nas_a3c.evaluator.carving.weights import numbered
from nas_a3c.evaluator.jobs import Calibrate, Calibration, Probe, Train, Trained
from nas_a3c.evaluator.spec import HARMS, Ranking, Training
from nas_a3c.executors import JobError, local, trainers
from nas_a3c.files import pack
from nas_a3c.inputs import InputSpec
from nas_a3c.layers.cost import Speed
from nas_a3c.modes import choosing
from nas_a3c.records import Timing
from nas_a3c.run import budget, opening, publish
from nas_a3c.settings import make_settings
from tests.networks import task
from tests.predictions import scoring
from tests.running import query
from tests.store.runs import final_model

# Measured on an H100, through JAX. Starting took 33 s, of which two small compilations were 10.
H100 = Speed(4.1e-15, 4.1e-12, False, 2e-3)
START_UP, SMALL_COMPILING, COMPILING, VALIDATING, CLOSING = 22.6, 5.2, 14.3, 1.8, 9.0
# No card has carved. Each new set of eager shapes is taken to cost as much as a network, and a
# child the time of its least squares, which are solved on the host.
CHILD = 0.3
GPU = hardware.Gpu("0", bfloat16=True)


class Simulated:
    """Jobs that the main thread sets off together begin together. Sharers hold up compiling."""

    def __init__(self, gpus, slowness=(1, 1), skill=0.8):
        """`slowness` is that of compiling while the plan is made, and afterwards."""
        cards = [replace(GPU, identifier=str(n)) for n in range(gpus)]
        self.trainers = [
            SimpleNamespace(free=START_UP, holds=[], seat=seat)
            for seat in hardware.place(None, 16, 2**37, cards)
        ]
        self.began, self.compilations, self.finals = START_UP, 0, []
        self._slowness, self._skill, self._lock = slowness, skill, threading.Lock()
        self._cards, self._samples, self._rng = iter(self.trainers), set(), np.random.default_rng(0)

    def now(self):
        if threading.current_thread() is threading.main_thread():
            self.began = max(self.began, *(each.free for each in self.trainers))
        return max(self.began, min(each.free for each in self.trainers))

    def capacity(self):
        return len(self.trainers)

    def publish(self, session, evaluation):
        """The delivered model is compiled for the test split, and then saved."""
        self.began = self.now() + self._slowness[1] * VALIDATING + CLOSING - budget.LEAVING_SECONDS
        session.store.add_final_model(final_model(evaluation.key))
        return []

    def report(self):
        self.began = self.now() + budget.LEAVING_SECONDS

    def carve(self, spec):
        """A ranking compiles a forward and a backward pass, and a repair only the first."""
        trainer, is_ranking = self.trainers[0], isinstance(spec.method, Ranking)
        is_new, self._samples = spec.method not in self._samples, {*self._samples, spec.method}
        compiling = is_new * (1 + is_ranking) * self._slowness[1] * COMPILING
        trainer.free = max(self.now(), trainer.free) + compiling + CHILD
        harms = [np.linspace(1, 0, width + 1) ** 4 for width in spec.network.graph.widths]
        found, weights = scoring(self._rng.uniform(0.6, 0.8)), pack(numbered({HARMS: harms}))
        return Trained("done", predictions=found, weights=weights)

    def run(self, job):
        with self._lock:
            if isinstance(job, Calibrate):
                trainer, seconds = (
                    next(self._cards, self.trainers[0]),
                    self._slowness[0] * SMALL_COMPILING,
                )
                trainer.free += seconds
                speed = replace(H100, compile_seconds=REAL_COMPILING * seconds)
                return Calibration("H100", True, speed, trainer.seat.gpu.identifier)
            if isinstance(job, Train) and not isinstance(job.spec.method, Training):
                return self.carve(job.spec)
            now, network = self.now(), local.compiled_for(job)
            trainer = min(self.trainers, key=lambda e: (max(now, e.free), network not in e.holds))
            self.compilations += (is_new := network not in trainer.holds)
            trainer.holds = [*trainer.holds, *[network] * is_new][-trainer.seat.kept_models :]
            price = is_new * self._slowness[1] * trainer.seat.sharers
            building, validating = price * COMPILING, price * VALIDATING + 0.1
            trainer.free = max(now, trainer.free) + building + validating
            if isinstance(job, Probe):
                return [scoring(1, job.images)] * (1 + len(job.changes))
            method, step = (
                job.spec.method,
                H100.step(job.spec.network.cost, job.spec.method.recipe.batch),
            )
            # A carved network is prepared and validated eagerly, at its own shapes.
            eager = bool(job.spec.network.design.carving) * price * COMPILING
            most = job.hurry or method.amount.seconds or np.inf
            seconds = min(step * method.amount.steps, max(step, most - building))
            trainer.free += seconds + eager
        if method.amount.seconds and not job.spec.network.design.carving:
            self.finals.append(seconds)
        found = scoring(
            0.96 if method.amount.seconds else 0.5 + self._skill / 2,
            method.validation_images or 5_000,
        )
        timing = Timing(building, seconds, validating)
        return Trained("done", timing, round(seconds / step), predictions=found, weights=b"w")

    def concentrate(self, network=None):
        pass

    close = spread = concentrate


@pytest.fixture
def cifar(digits, monkeypatch):
    """Its shapes alone. The run ends when it has chosen its model."""

    def split(count):
        images = np.broadcast_to(np.uint8(0), (count, 32, 32, 3))
        return Split(images, np.arange(count) % 10, [])

    sizes = {"train": split(45_000), "validation": split(5_000), "test": split(10_000)}
    data = replace(digits, inputs=InputSpec((32, 32, 3)), **sizes)
    monkeypatch.setattr(choosing, "load_dataset", lambda *_, **__: data)
    monkeypatch.setattr(sources, "of_network", lambda e, _, read=sources.of_network: read(e, None))


def simulate(monkeypatch, folder, gpus=1, time="2m", machine=None, **settings):
    machine = machine or Simulated(gpus)
    monkeypatch.setattr(trainers, "start", lambda *_: machine)
    monkeypatch.setattr(publish, "publish", machine.publish)
    monkeypatch.setattr(nas_a3c.Run, "report", machine.report)
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=machine.now))
    monkeypatch.setattr(opening, "Clock", lambda progress, _: budget.Clock(progress, 0.0))
    nas_a3c.search(time=time, out=folder, quiet=True, **settings)
    finals = "SELECT flops, architecture FROM leaderboard WHERE purpose = 'final'"
    return machine, query(folder, finals)


def test_two_minutes_buy_three_wide_stages_from_one_compilation(cifar, monkeypatch, tmp_path):
    machine, ((_, design),) = simulate(monkeypatch, tmp_path)
    assert (machine.compilations, machine.now() < 120) == (1, True)
    assert sum(machine.finals) >= 0.49 * 120
    assert re.findall(r"width=(\d+)", design) == ["128", "384", "512"]
    assert (design.count("res(convs=2"), "shift=4" in design) == (3, True)


@pytest.mark.parametrize("gpus", [1, 4])
def test_more_time_holds_other_openings_and_the_winner_is_not_compiled_again(
    cifar, monkeypatch, tmp_path, gpus
):
    machine, _ = simulate(monkeypatch, tmp_path, gpus, "4m")
    assert machine.now() < 240
    assert sum(machine.finals) >= 0.55 * 240
    assert 1 < machine.compilations == len(query(tmp_path, "SELECT * FROM first_scores"))


def test_ten_minutes_hold_smaller_models_too(cifar, monkeypatch, tmp_path):
    machine, _ = simulate(monkeypatch, tmp_path, time="10m")
    ((children, offers),) = query(
        tmp_path,
        "SELECT count(*), json_array_length(plan -> '$.offered') FROM first_scores, run",
    )
    assert (children > 300, offers >= 2, machine.now() < 600) == (True, True, True)


@pytest.mark.parametrize("minutes", [2, 5, 10])
@pytest.mark.parametrize("slowness", [(3, 3), (1, 3)], ids=["as planned", "by surprise"])
def test_a_run_ends_in_time_when_compiling_is_three_times_as_slow(
    cifar, monkeypatch, tmp_path, slowness, minutes
):
    machine, _ = simulate(monkeypatch, tmp_path, time=f"{minutes}m", machine=Simulated(1, slowness))
    assert machine.now() < 60 * minutes


def test_a_default_that_learns_badly_is_worth_other_compilations(cifar, monkeypatch, tmp_path):
    machine, _ = simulate(monkeypatch, tmp_path, machine=Simulated(1, skill=0.2))
    assert (machine.compilations > 1, machine.now() < 120) == (True, True)


def test_the_winner_keeps_its_childs_size_though_the_search_leaves_more_time_than_planned(
    cifar, monkeypatch, tmp_path
):
    # Compiling takes just over this share of the planned final training, and under it of the real.
    monkeypatch.setattr(
        "nas_a3c.modes.methods.trained.COMPILING_SHARE",
        0.99 * REAL_COMPILING * SMALL_COMPILING / 420,
    )
    _, ((flops, _),) = simulate(monkeypatch, tmp_path, gpus=1, time="10m", strategy="none")
    assert query(tmp_path, "SELECT plan ->> '$.plan.final_seconds' > 450 FROM run") == [(1,)]
    # The stand-in finds both flips safe, so the model averages four images.
    assert query(tmp_path, "SELECT 4 * flops FROM first_scores") == [(flops,)]


def test_a_limit_on_trials_leaves_the_winner_all_of_the_time(cifar, monkeypatch, tmp_path):
    machine, _ = simulate(monkeypatch, tmp_path, gpus=1, time="3m", trials=2)
    assert 0.9 * 180 < machine.now() < 180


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
    _, ((_, design),) = simulate(monkeypatch, tmp_path, gpus=1, resume=True)
    assert "width=512" in design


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
    monkeypatch.setattr(trainers, "start_early", lambda placement: None)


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


@pytest.mark.parametrize(("device", "on_the_gpu"), [("auto", False), ("gpu", True)])
def test_solved_branches_keep_to_the_cores_unless_a_gpu_is_asked_for(
    listed_gpu, monkeypatch, tmp_path, device, on_the_gpu
):
    seats = []

    def interrupt(self, job):
        seats.append(bool(self.placement.gpu))
        raise KeyboardInterrupt

    monkeypatch.setattr(Unusable, "run", interrupt)
    signals = np.random.default_rng(0).normal(size=(60, 64, 1)), np.arange(60) % 2
    with pytest.raises(KeyboardInterrupt):
        nas_a3c.search(signals, out=tmp_path, device=device, quiet=True)
    assert set(seats) == {on_the_gpu}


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
    monkeypatch.setattr(Simulated, "publish", lambda *_: seen.append(list(scopes)) or [])
    scopes, real = [], keras.device
    monkeypatch.setattr(keras, "device", lambda name: scopes.append(name) or real(name))
    simulate(monkeypatch, tmp_path, gpus=1)
    assert (seen[0][0], os.environ["TF_FORCE_GPU_ALLOW_GROWTH"]) == ("cpu:0", "true")
