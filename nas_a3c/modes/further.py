"""Giving any trial of a run more effort, for `export --train`. The run itself is not changed."""

from contextlib import closing

from nas_a3c.errors import NasError
from nas_a3c.executors import trainers
from nas_a3c.modes.methods import METHODS
from nas_a3c.records import Evaluation
from nas_a3c.run.session import Session


def further(
    scratch: Session, evaluation: Evaluation, weights: bytes | None, seconds: float
) -> tuple[Evaluation, bytes]:
    """Go on from another run's evaluation and its weights, if any, in an empty scratch run."""
    with closing(trainers.start(scratch.settings, scratch.dataset, 1, scratch.display)) as executor:
        scratch.attach(executor)
        scratch.store.start_trial((network := scratch.network(evaluation)).trial())
        scratch.store.add_evaluation(evaluation)
        if weights:
            scratch.cache.put(evaluation.key, weights)
        done = METHODS[network.design.method](scratch).further(evaluation, seconds)
        if done.status != "done" or not (found := scratch.memo.weights(done)):
            raise NasError(f"The training failed. {done.error}")
    return done, found
