"""Is a search's winner better than a network drawn at random from the same space?

    python -m benchmarks.typical RUN --networks 5

Trains the winner and the sampled networks from scratch with the run's final recipe. Each gets the
steps that the run's timings predict for it in the final training's time, so a slow network gets
fewer. Nothing depends on the clock, so a GPU can stand in.
"""

import argparse
import statistics
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.sampling import SEED, sample
from nas_a3c.evaluator import metrics
from nas_a3c.evaluator.devices import place_here
from nas_a3c.evaluator.jobs import Amount, PredictTest, Train
from nas_a3c.search.children import Nursery
from nas_a3c.search.data import load_same_dataset
from nas_a3c.search.display import Display
from nas_a3c.search.executors import TrainerSetup
from nas_a3c.search.executors.local import LocalExecutor
from nas_a3c.search.setup import make_space
from nas_a3c.search.state import RunState
from nas_a3c.settings import make_settings
from nas_a3c.space.layers import Architecture, format_architecture, parse_architecture
from nas_a3c.store import RunFolder, Store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--networks", type=int, default=5)
    parser.add_argument("--share", type=float, default=1.0, help="Of the final training's time.")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    with Store.open(RunFolder(arguments.run).database) as store:
        info, winner = store.info, store.lookup(store.final_model().evaluation).architecture
    state = RunState.from_json(info.plan)
    plan, blueprint = state.settled_plan(), state.blueprint(info)
    settings = make_settings(info.settings)
    if settings.pretrained:
        parser.error("this trains from scratch, so it needs a run without --pretrained")
    data = load_same_dataset(info, settings, None, Display(quiet=True))
    space = make_space(Nursery(settings, plan, blueprint), data, state.latency)
    sampled = sample(space, arguments.networks)

    def test_accuracy(network: Architecture) -> float:
        seconds = arguments.share * plan.final_seconds
        steps = round(seconds / plan.step_seconds(blueprint.cost(network)))
        job = Train(blueprint, network, plan.final_recipe, Amount(steps), SEED)
        predicted = executor.run(PredictTest(blueprint, network, executor.run(job).weights))
        accuracy = metrics.accuracy(data.test.labels, predicted.classes)
        print(f"{accuracy:.2%} after {steps} steps: {format_architecture(network)}", flush=True)
        return accuracy

    setup = TrainerSetup(data.folder, cache_bytes=0, stall_seconds=300)
    with (
        closing(LocalExecutor(setup, place_here(arguments.workers, "auto"))) as executor,
        ThreadPoolExecutor(executor.capacity()) as threads,
    ):
        own, *others = threads.map(test_accuracy, [parse_architecture(winner), *sampled])
    print(
        f"Winner {own:.2%}; sampled: median {statistics.median(others):.2%}, best {max(others):.2%}"
    )


if __name__ == "__main__":
    main()
