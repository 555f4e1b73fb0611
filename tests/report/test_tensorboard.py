from collections import defaultdict

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.tensorflow_stub.errors import OutOfRangeError
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import PyRecordReader_New

from nas_a3c.records import Episode, Step
from nas_a3c.report.tensorboard import TensorBoardLog
from tests.store.runs import create


def curves(folder):
    """Read with TensorBoard's own reader, which checks each record's checksum."""
    found = defaultdict(list)
    for file in sorted((folder / "tensorboard").iterdir()):
        reader = PyRecordReader_New(str(file))
        while True:
            try:
                reader.GetNext()
            except OutOfRangeError:
                break
            event = Event.FromString(reader.record())
            for value in event.summary.value:
                found[value.tag].append((event.step, value.simple_value))
    return found


def test_episodes_can_be_read_at_once_and_a_resume_carries_on_the_curves(tmp_path):
    steps = (Step("a", "a", 0.25, 0.5), Step("b", "a > b", 0.25, 0.75))
    with create(tmp_path) as store:
        for worker in (0, 1):
            log = TensorBoardLog(tmp_path)
            store.add_episode(episode := Episode(worker, steps, policy_loss=2.0), b"")
            log.add(episode)
            written = curves(tmp_path)
            log.close()
    assert written["search/reward"] == [(1, 0.5), (2, 0.5)]
    assert written["worker_1/policy_loss"] == [(2, 2.0)]
    assert "search/entropy" not in written
