"""What the user reads when a framework cannot be imported."""

import os
import platform
from contextlib import closing
from importlib.metadata import version

import numpy as np
import pytest

from nas_a3c import InputError
from nas_a3c.evaluator.hardware import Placement
from nas_a3c.evaluator.jobs import Calibrate
from nas_a3c.executors import TrainerSetup
from nas_a3c.executors.local import LocalExecutor
from tests.running import command
from tests.test_formats import unpack


@pytest.fixture
def broken_tensorflow(tmp_path, monkeypatch):
    (folder := tmp_path / "packages").mkdir()
    (folder / "tensorflow.py").write_text("raise AttributeError('no such name\\nand much more')")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


def check(cause, fix):
    assert f"Python {platform.python_version()}" in cause
    assert all(f"{name} {version(name)}" in cause for name in ("keras", "tensorflow", "numpy"))
    assert cause.endswith("AttributeError: no such name")
    assert "pip install" in fix


@pytest.mark.parametrize("name", ["search", "predict"])
def test_a_command_ends_with_the_versions_and_the_fix(name, broken_tensorflow, tmp_path):
    np.save("inputs.npy", np.zeros((2, 40, 2), np.float32))
    model = unpack("exports-card-3", tmp_path) / "model.keras"
    done = command(name, *{"search": ["--trials", 1], "predict": [model, "inputs.npy"]}[name])
    assert done.returncode == 2 and "Traceback" not in done.stderr
    check(*done.stderr[done.stderr.index("Error: ") :].splitlines())


def test_a_trainer_sends_the_same_two_lines(broken_tensorflow, digits):
    executor = LocalExecutor(TrainerSetup(digits.folder, 0, 60), [Placement(1)])
    with closing(executor), pytest.raises(InputError) as raised:
        executor.run(Calibrate(timed=False))
    check(*str(raised.value).splitlines())
