"""The search's own worker, learner and update modes on two of Gymnasium's control problems.

python -m benchmarks.gymnasium_control [--seeds 3] [--only NAME]
"""

import argparse
from dataclasses import dataclass
from functools import partial

import gymnasium
import numpy as np
from gymnasium.wrappers import RecordEpisodeStatistics

from benchmarks.seeds import Figures, measure
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.worker import Worker, make_controller

CHECK_EVERY = 25
CHECK_EPISODES = 5
TEST_EPISODES = 30


@dataclass(frozen=True)
class Problem:
    settings: ControllerSettings
    most_steps: int
    good_enough: float
    """Training stops once a few greedy episodes average this. Other episodes then test it."""


PLAIN = {"guide": False, "epsilon": 0, "anneal_to": 0.1}
PROBLEMS = {
    "CartPole-v1": Problem(
        ControllerSettings(
            **PLAIN,
            discount=0.98,
            steps_per_update=32,
            actor_learning_rate=0.001,
            critic_learning_rate=0.003,
            entropy_bonus=0.002,
        ),
        most_steps=100_000,
        good_enough=495,
    ),
    "Pendulum-v1": Problem(
        ControllerSettings(
            **PLAIN,
            discount=0.93,
            steps_per_update=20,
            actor_learning_rate=0.001,
            critic_learning_rate=0.003,
            entropy_bonus=0.002,
        ),
        most_steps=200_000,
        good_enough=-200,
    ),
}


def learn(name: str, problem: Problem, seed: int) -> Figures:
    env = RecordEpisodeStatistics(gymnasium.make(name))
    updates = make_controller(env.observation_space, env.action_space, problem.settings, seed)
    rng, steps = np.random.default_rng(seed), 0
    worker = Worker(updates, problem.settings, progress=lambda: steps / problem.most_steps)

    def greedy_return(episodes: int) -> float:
        for _ in range(episodes):
            worker.play(env, rng, greedy=True)
        return float(np.mean(list(env.return_queue)[-episodes:]))

    with updates.seat():
        while steps < problem.most_steps and greedy_return(CHECK_EPISODES) < problem.good_enough:
            for _ in range(CHECK_EVERY):
                worker.play(env, rng)
                steps += env.length_queue[-1]
    return {"return": greedy_return(TEST_EPISODES), "steps": steps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    options = parser.parse_args()
    for name in options.only:
        run = partial(learn, name, PROBLEMS[name])
        runs = measure(f"gymnasium/{name}", range(options.seeds), run)
        each = ", ".join(f"{run['return']:.0f} after {run['steps']:,} steps" for run in runs)
        print(f"{name}: mean return {np.mean([run['return'] for run in runs]):.0f} ({each})")


if __name__ == "__main__":
    main()
