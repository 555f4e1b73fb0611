import os
import pickle
import shutil
import signal

import pytest
from filelock import FileLock

from nas_a3c import datasets
from tests.running import TINY_SPACE, command

# Users' pictures start from a pretrained network, unless there is no network and none is cached.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": os.devnull}

# Tests run side by side, and their networks are too small to gain from threads.
for name in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
    os.environ.setdefault(name, "1")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAS_A3C_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("NAS_A3C_DATA", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def _interruptible():
    """A shell starts background jobs with Ctrl-C ignored, and some tests send it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session")
def digits(_private_cache):
    return datasets.load("digits", datasets.DataSettings(), default_side=lambda _: 8)


@pytest.fixture(scope="session")
def tiny_space(tmp_path_factory):
    path = tmp_path_factory.mktemp("space") / "tiny.toml"
    path.write_text(TINY_SPACE)
    return path


@pytest.fixture(scope="session")
def real_search(tmp_path_factory, _private_cache):
    """One search by the real command, with real trainer processes: its folder and its output."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "real"
    options = ["--trials", "4", "--child-epochs", "1", "--final-epochs", "4", "--max-params", "30k"]
    with FileLock(folder.with_suffix(".lock")):  # Workers share it.
        if not (output := folder.with_suffix(".pickle")).exists():
            done = command("search", "--out", folder, *options, "--tensorboard", "--json")
            output.write_bytes(pickle.dumps(done))
    done = pickle.loads(output.read_bytes())
    assert done.returncode == 0, done.stderr
    return folder, done


@pytest.fixture
def finished_run(real_search, tmp_path):
    """A copy of that run, which a test may change."""
    return shutil.copytree(real_search[0], tmp_path / "moved")


@pytest.fixture
def in_process(monkeypatch):
    """Searches train in this process, which spares each the import of TensorFlow."""
    from tests.trainers import InProcess

    executors = []

    def start(settings, dataset, *_):
        executors.append(InProcess(dataset))
        return executors[-1]

    monkeypatch.setattr("nas_a3c.api.run.Run.report", lambda self, output=None: None)
    from nas_a3c.executors import trainers
    from nas_a3c.run import publish

    monkeypatch.setattr(publish, "shipped_latency", lambda model, card: (1.0, "Keras"))
    monkeypatch.setattr(publish, "explaining_seconds", lambda limits: 0.0)
    monkeypatch.setattr(trainers, "start", start)
    return executors
