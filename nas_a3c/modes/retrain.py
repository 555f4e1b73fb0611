"""Training any trial of a run for longer, for `export --train`. The run itself is not changed."""

import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from nas_a3c.backbones.catalogue import AUTO
from nas_a3c.backbones.pretrained import Pretrained, fetch_weights
from nas_a3c.datasets import Dataset
from nas_a3c.display import Display
from nas_a3c.errors import InputError, NasError
from nas_a3c.evaluator.jobs import Appraise, Calibrate, Train, Trained
from nas_a3c.evaluator.spec import Amount, Fit, Recipe
from nas_a3c.executors import Executor, trainers
from nas_a3c.modes.branch.plan import MOST_LIKENESSES, BranchNotes
from nas_a3c.modes.transfer import heads
from nas_a3c.modes.transfer.features import Features
from nas_a3c.records import Evaluation
from nas_a3c.run.data import Arrays, load_same_dataset
from nas_a3c.run.specs import Specs
from nas_a3c.run.state import RunState
from nas_a3c.settings import Settings
from nas_a3c.space.network import Network
from nas_a3c.store import RunInfo, WeightCache
from nas_a3c.text import command, format_seconds

MOST_STEPS = 10**9


def retrain(
    run: Path,
    info: RunInfo,
    settings: Settings,
    arrays: Arrays | None,
    evaluation: Evaluation,
    weights: bytes | None,
    seconds: float,
    display: Display,
) -> Trained:
    """Go on from the evaluation's `weights`, if there are any, for `seconds` of training."""
    from nas_a3c.evaluator.builder import backbone_weights

    state = RunState.from_json(info.plan)
    specs, dataset = (
        Specs.of(info, lambda: state),
        load_same_dataset(run, info, settings, arrays, display),
    )
    network, plan = specs.task.named(evaluation.architecture), specs.plan
    if network.design.trained:
        raise InputError(
            f"Its branches are joined, so it cannot be trained further. Give the run more time: "
            f"{command('resume', run, '--time', '10m')}"
        )
    solves, pretrained = network.design.is_solved and not (weights and evaluation.steps), None
    if network.design.is_pretrained and (solves or not weights):
        pretrained = backbone_of(network, settings, display)

    with closing(trainers.start(settings, dataset, 1, display)) as executor:
        device = executor.run(Calibrate(timed=False)).device
        if network.design.is_branched:
            return _solve_branches(specs, network, dataset, executor)
        display.say(f"Training on {device} for {format_seconds(seconds)}.")
        if pretrained and solves:
            return _solve(network, pretrained, dataset, executor, seconds, evaluation.images_seen)
        steps = seconds * plan.device.speedup / plan.step_seconds(network)
        spec = specs.longer(network, evaluation.key, Amount(MOST_STEPS, seconds), steps)
        result = executor.run(
            Train(spec, backbone_weights(pretrained, network) if pretrained else weights)
        )
    if result.status != "done":
        raise NasError(f"The training failed. {result.error}")
    return result


def backbone_of(network: Network, settings: Settings, display: Display) -> Pretrained:
    named = settings.backbone not in (None, AUTO) and settings.backbone
    return fetch_weights(named or network.design.branch.stem.kind, display.say)


def _solve_branches(
    specs: Specs, network: Network, dataset: Dataset, executor: Executor
) -> Trained:
    """On the training split, which leaves the validation split to check the file on."""
    sample, centres = specs.state().read(BranchNotes).fit.sample, network.design.head.get("centres")
    spec = replace(specs.custom(network, Recipe(), Amount(0)), fit=Fit(sample))
    examples = min(dataset.examples, MOST_LIKENESSES // int(centres or 1))
    fit = executor.run(Appraise(spec)).fit.for_delivery(examples, sees_validation=False)
    result = executor.run(Train(replace(spec, fit=fit)))
    if result.status != "done":
        raise NasError(str(result.error))
    return result


def _solve(
    network: Network,
    pretrained: Pretrained,
    dataset: Dataset,
    executor: Executor,
    seconds: float,
    least: int,
) -> Trained:
    """Its head anew, on as many training images as the time allows, and at `least` so many."""
    until = time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        features = Features(network, pretrained, dataset, WeightCache(Path(folder), 0), executor)
        while features.count < (
            wanted := min(len(features.examples), max(least, _affordable(features, until)))
        ):
            features.extend(wanted)
    head = heads.solve(network, features, features.count, with_validation=False)
    return Trained("done", images_seen=head.images, weights=head.weights())


def _affordable(features: Features, until: float) -> int:
    return int((until - time.monotonic()) / features.price) + features.count
