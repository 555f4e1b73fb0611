"""Training any trial of a run for longer, for `export --train`. The run itself is not changed."""

from contextlib import closing

from nas_a3c.errors import NasError
from nas_a3c.evaluator.devices import place_here
from nas_a3c.evaluator.jobs import Amount, Calibrate, Train, Trained
from nas_a3c.evaluator.pretrained import fetch_weights
from nas_a3c.search.data import Arrays, load_same_dataset
from nas_a3c.search.display import Display
from nas_a3c.search.executors import TrainerSetup
from nas_a3c.search.executors.local import LocalExecutor
from nas_a3c.search.plan import YARDSTICK_TRAINERS
from nas_a3c.search.setup import backbone_weights
from nas_a3c.search.state import RunState
from nas_a3c.settings import Settings
from nas_a3c.space.layers import Architecture
from nas_a3c.store import RunInfo
from nas_a3c.units import format_seconds

MOST_STEPS = 10**9


def retrain(
    info: RunInfo,
    settings: Settings,
    arrays: Arrays | None,
    architecture: Architecture,
    weights: bytes | None,
    seconds: float,
    display: Display,
) -> Trained:
    """Go on from `weights`, if there are any, for `seconds` of training."""
    state = RunState.from_json(info.plan)
    blueprint = state.blueprint(info)
    dataset = load_same_dataset(info, settings, arrays, display)
    if weights is None and settings.pretrained and architecture:
        weights = backbone_weights(blueprint, fetch_weights(settings.pretrained), architecture)
    setup = TrainerSetup(dataset.folder, settings.cache_size, settings.stall_timeout)
    plan, amount = state.settled_plan(), Amount(MOST_STEPS, seconds)
    step_seconds = plan.step_seconds(blueprint.cost(architecture))
    recipe = plan.final_recipe.lasting(seconds * YARDSTICK_TRAINERS / step_seconds)
    with closing(LocalExecutor(setup, place_here(1, settings.device))) as executor:
        device = executor.run(Calibrate(timed=False)).device
        display.say(f"Training on {device} for {format_seconds(seconds)}.")
        job = Train(blueprint, architecture, recipe, amount, settings.seed, weights)
        result = executor.run(job)
    if result.status != "done":
        raise NasError(f"The training failed. {result.error}")
    return result
