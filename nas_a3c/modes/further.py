"""Giving any trial of a run more effort, for `export --train`. The run itself is not changed."""

from contextlib import closing

from nas_a3c.errors import NasError
from nas_a3c.executors import trainers
from nas_a3c.modes.methods import METHODS
from nas_a3c.records import Evaluation
from nas_a3c.run.session import Session
from nas_a3c.store import RunFolder, Store, WeightCache


def further(
    scratch: Session, folder: RunFolder, evaluation: Evaluation, seconds: float
) -> tuple[Evaluation, bytes]:
    """Go on from an evaluation of the run in `folder`, in an empty scratch run."""
    with closing(trainers.start(scratch.settings, scratch.dataset, 1, scratch.display)) as executor:
        scratch.attach(executor)
        _copy(scratch, folder, evaluation)
        method = METHODS[scratch.network(evaluation).design.method](scratch)
        done = method.further(evaluation, seconds)
        if done.status != "done" or not (found := scratch.memo.weights(done)):
            raise NasError(f"The training failed. {done.error}")
    return done, found


def _copy(scratch: Session, folder: RunFolder, evaluation: Evaluation | None) -> None:
    """Copy an evaluation with any weights that are kept and, if it is carved, its ancestors."""
    cache = WeightCache(folder.weights, cap_bytes=0)
    with Store.open(folder.database) as store:
        while evaluation:
            scratch.store.start_trial((network := scratch.network(evaluation)).trial())
            scratch.store.add_evaluation(evaluation)
            if weights := cache.get(evaluation.key):
                scratch.cache.put(evaluation.key, weights)
            evaluation = store.lookup(evaluation.inherits or "") if network.design.carving else None
