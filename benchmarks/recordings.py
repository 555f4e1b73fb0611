"""Train the openings of some tasks, and every edit of the best, once. Replays then take seconds.

    taskset -c 0 python -m benchmarks.recordings TASK... [--longer 2]

Children train as in a search of four minutes on one core, by steps and not by the clock. With
`--longer`, so many of each task's best edits, and the design they edit, also get five times the
steps. The figures go to `benchmarks/recorded`. Run the command again to go on, and delete
`benchmarks/results/recordings` after a change to the evaluator.
"""

import argparse
import json
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.seeds import RESULTS
from nas_a3c.display import Display
from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.jobs import Train
from nas_a3c.evaluator.spec import Amount, TrainSpec
from nas_a3c.files import write_bytes
from nas_a3c.modes.edit.incumbent import unseats
from nas_a3c.modes.edit.mode import Editing
from nas_a3c.run.data import load_dataset
from nas_a3c.run.description import choose_target
from nas_a3c.run.planning import Brief
from nas_a3c.run.state import Round, RunState
from nas_a3c.settings import make_settings
from nas_a3c.space.constraints import whole_cost_cap
from nas_a3c.space.definition import read_definition
from nas_a3c.space.editing import EDITS, EditingSpace
from nas_a3c.space.network import Network
from nas_a3c.space.openings import openings
from nas_a3c.space.sizing import sized
from nas_a3c.targets import Predictions

RECORDED = Path(__file__).parent / "recorded"
LONGER = 5


class Recorder:
    def __init__(self, source: str) -> None:
        from nas_a3c.evaluator.features import ArrayCache
        from nas_a3c.evaluator.trainer import Trainer

        settings = make_settings({"dataset": source, "time": "4m"})
        data = load_dataset(
            settings, None, partial(Editing.photo_side, settings), Display(quiet=True)
        )
        target, limits = choose_target(settings, data), Round(settings.time, None)
        state = RunState("edit", read_definition("conv"), data.inputs, target, limits)
        self.plan, notes = Editing.plan(Brief(settings, data, state, device=Device(speedup=1)))
        self.task = state.task(self.plan.base)
        self.constraints = [whole_cost_cap(notes.child_cap, self.plan.device.speed)]
        self._trainer = Trainer(data.train, data.validation, ArrayCache(0), lambda: None)
        self._folder = RESULTS / "recordings" / Path(source).stem
        self._folder.mkdir(parents=True, exist_ok=True)

    def predictions(self, network: Network, times: int = 1, seed: int = 0) -> Predictions:
        steps, images = times * self.plan.child_steps, self.plan.child_validation
        spec = TrainSpec(network, self.plan.child_recipe.lasting(steps), Amount(steps), seed)
        if not (file := self._folder / f"{spec.key}.npz").exists():
            trained = self._trainer.train(Train(replace(spec, validation_images=images)))
            write_bytes(file, trained.predictions.to_bytes())
        return Predictions.from_bytes(self.task.target, file.read_bytes())

    def figures(self, network: Network, times: int = 1, seed: int = 0) -> dict[str, float]:
        found = self.predictions(network, times, seed)
        return {"score": found.score, "loss": found.loss}

    def best_opening(self) -> Network:
        designs = openings(self.task.inputs.grid).values()
        best, *others = filter(None, (sized(self.task, d, self.constraints) for d in designs))
        for other in sorted(others, key=lambda network: -self.figures(network)["score"]):
            if unseats(self.predictions(other), self.predictions(best)):
                best = other
        return best


def record(source: str, longer: int) -> None:
    recorder = Recorder(source)
    start = recorder.best_opening()
    space = EditingSpace(start, recorder.constraints)
    networks = {str(edit): space.network((edit,)) for part in EDITS for edit in part}
    networks = {edit: each for edit, each in networks.items() if each and each != start}
    edits = {edit: recorder.figures(network) for edit, network in networks.items()}
    best = sorted(edits, key=lambda edit: -edits[edit]["score"])[:longer]
    long = {edit: networks[edit] for edit in best} | ({"start": start} if best else {})
    recording = {
        "design": str(start.design),
        "start": [recorder.figures(start, seed=seed) for seed in range(3)],
        "edits": edits,
        "longer": {name: recorder.figures(network, LONGER) for name, network in long.items()},
    }
    (RECORDED / f"{Path(source).stem}.json").write_text(json.dumps(recording, indent=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--longer", type=int, default=0)
    options = parser.parse_args()
    for task in options.tasks:
        record(task, options.longer)


if __name__ == "__main__":
    main()
