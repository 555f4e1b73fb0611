"""Train the openings of some tasks, and every edit of the best, once. Replays then take seconds.

    taskset -c 0 python -m benchmarks.recordings TASK... [--longer] [--max-ram 64KB]

Children train as in a search of four minutes on one core, by steps and not by the clock. Each
opening gets a rematch, and each edit that earns one. With `--longer`, the openings and every fifth
edit get one, and also a training four times as long. The figures go to `benchmarks/recorded`. Run
the command again to go on. Delete `benchmarks/results/recordings` if the evaluator has changed.
"""

import argparse
import json
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.seeds import RESULTS
from nas_a3c.display import Display
from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.hardware import TRAINER_DEFAULTS, Placement
from nas_a3c.evaluator.jobs import Train
from nas_a3c.evaluator.spec import Amount, Spec, Training
from nas_a3c.files import write_bytes
from nas_a3c.layers.choices import NOTHING
from nas_a3c.modes.choosing import pose
from nas_a3c.modes.edit import NARROWEST_OPENING
from nas_a3c.modes.incumbent import LEAST_GAIN, REMATCH_VALIDATION, promises
from nas_a3c.modes.methods import trained
from nas_a3c.run.ladder import unseats
from nas_a3c.run.planning import Planner
from nas_a3c.settings import make_settings
from nas_a3c.space.moves.editing import EDITS, EditingSpace
from nas_a3c.space.network import Network
from nas_a3c.space.openings import openings_for
from nas_a3c.space.sizing import sized, widest
from nas_a3c.targets import Predictions

RECORDED = Path(__file__).parent / "recorded"
LONGER = 4


class Recorder:
    def __init__(self, source: str, limits: dict[str, str]) -> None:
        os.environ.update(TRAINER_DEFAULTS | Placement(threads=1).environment())
        from nas_a3c.evaluator.runner import JobRunner

        settings = make_settings({"dataset": source, "time": "4m", "episode": "edit", **limits})
        display, started = Display(quiet=True), time.monotonic()
        problem, _ = pose(settings, None, None, display, started)
        planner, data = Planner(problem, Device(speedup=1), settings.time), problem.dataset
        self.plan, self.notes = trained.plan(planner)
        self.task = replace(planner.task, short_names=False)
        sizes = trained.size_limits(problem, self.plan, self.plan.child_cap)
        self.constraints = [*problem.limits(), *sizes]
        designs = openings_for(data.inputs, self.notes.fine, settings.is_tight)
        self.openings = {name: sized(self.task, e, self.constraints) for name, e in designs.items()}
        self._runner = JobRunner(data, 0, lambda: None)
        self._folder = RESULTS / "recordings" / Path(source).stem
        self._folder.mkdir(parents=True, exist_ok=True)

    def first(self, network: Network) -> Predictions:
        return self._trained(network, self.plan.child_steps, self.plan.child_validation)

    def rematch(self, network: Network, times: int = 1) -> Predictions:
        steps = self.notes.rematch_steps or self.plan.child_steps
        return self._trained(
            network, times * steps, REMATCH_VALIDATION * self.plan.child_validation
        )

    def figures(self, network: Network, holder: Network, stages: int) -> dict[str, Any]:
        """Its first score, at least so many later stages, and its verdicts against `holder`."""
        is_promising = promises(
            self.first(network), self.first(holder), network.depth > holder.depth
        )
        found = {"first": self.first(network)}
        if stages or is_promising:
            found["rematch"] = self.rematch(network)
        if stages > 1:
            found["longer"] = self.rematch(network, LONGER)
        figures = {name: [round(e.score, 4), round(e.loss, 4)] for name, e in found.items()}
        wins = is_promising and unseats(found["rematch"], self.rematch(holder), LEAST_GAIN)
        return figures | {"promises": is_promising, "unseats": wins}

    def _trained(self, network: Network, steps: int, images: int) -> Predictions:
        recipe = self.plan.child_recipe.lasting(steps)
        spec = Spec(network, Training(recipe, Amount(steps), validation_images=images))
        if not (file := self._folder / f"{spec.key}.npz").exists():
            write_bytes(file, self._runner.run(Train(spec)).predictions.to_bytes())
        return Predictions.from_bytes(self.task.target, file.read_bytes())


def record(source: str, is_longer: bool, limits: dict[str, str]) -> None:
    recorder = Recorder(source, limits)
    networks = {name: each for name, each in recorder.openings.items() if each}
    networks = {k: e for k, e in networks.items() if widest(e.design) >= NARROWEST_OPENING}
    default = next(iter(networks))
    openings = {
        k: recorder.figures(e, networks[default], 1 + is_longer) for k, e in networks.items()
    }
    winners = [name for name in openings if openings[name]["unseats"]]
    start = max(winners or [default], key=lambda name: openings[name]["rematch"][0])
    space = EditingSpace(networks[start], recorder.constraints)
    edited = {
        str(edit): space.network((edit,))
        for step, part in enumerate(EDITS)
        for edit, is_allowed in zip(part, space.allowed((NOTHING,) * step)[1:], strict=True)
        if is_allowed
    }
    edits = {
        edit: recorder.figures(each, networks[start], 2 * (is_longer and number % 5 == 0))
        for number, (edit, each) in enumerate(edited.items())
    }
    name = "_".join([Path(source).stem, *limits.values()])
    lines = [f"{json.dumps(k)}: {json.dumps(v)}" for k, v in (openings | edits).items()]
    text = f'{{"start": {json.dumps(start)}, "children": {{\n' + ",\n".join(lines) + "\n}}\n"
    (RECORDED / f"{name}.json").write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--longer", action="store_true")
    parser.add_argument("--max-ram")
    options = parser.parse_args()
    for task in options.tasks:
        record(task, options.longer, {"max_ram": options.max_ram} if options.max_ram else {})


if __name__ == "__main__":
    main()
