"""The search's own actor, learner and update modes on two of Gymnasium's control problems.

python -m benchmarks.gymnasium_control [--seeds 3] [--only NAME]
"""

import argparse
import itertools
from dataclasses import dataclass
from functools import partial

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import RecordEpisodeStatistics, RescaleObservation

from benchmarks.seeds import Figures, measure
from nas_a3c.controller.actor import Actor
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.updates import Handover, Updates
from nas_a3c.controller.worker import Worker, make_controller

CHECK_EVERY = 15
CHECK_EPISODES = 5
TEST_EPISODES = 30


@dataclass(frozen=True)
class Problem:
    settings: ControllerSettings
    most_steps: int
    good_enough: float
    """Training stops once a few greedy episodes average this. Other episodes then test it."""
    side_by_side: int = 1
    """Episodes that the actor plays at once, as it does in a rehearsal. They must end together."""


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
            discount=0.95,
            steps_per_update=10,
            actor_learning_rate=0.002,
            critic_learning_rate=0.005,
            entropy_bonus=0.002,
        ),
        most_steps=800_000,
        good_enough=-200,
        side_by_side=16,
    ),
}


def make(name: str) -> gymnasium.Env:
    env = gymnasium.make(name)
    if not env.observation_space.is_bounded():
        return env
    # The search's own observations lie in this range too.
    return RescaleObservation(env, np.float32(-1), np.float32(1))


def play_side_by_side(
    name: str, problem: Problem, updates: Updates, rng: np.random.Generator, progress: float
) -> int:
    """Learn from a batch of episodes, and return the steps that they took."""
    envs = SyncVectorEnv([partial(make, name)] * problem.side_by_side)
    learner, settings = updates.learner, problem.settings
    actor = Actor(learner.network, learner.snapshot(), rng, envs.num_envs)
    observations, _ = envs.reset(seed=int(rng.integers(2**31)))
    for step in itertools.count(1):
        observations, rewards, _, truncated, _ = envs.step(actor.act(observations))
        actor.reward(rewards)
        if step % settings.steps_per_update == 0 or truncated.any():
            segment = actor.cut(settings.discount, observations)
            updates.hand_over(Handover([segment], actor.snapshot, progress))
            actor.snapshot = learner.snapshot()
        if truncated.any():
            break
    return step * envs.num_envs


def play(
    worker: Worker, env: gymnasium.Env, rng: np.random.Generator, progress: float, greedy: bool
) -> None:
    worker.begin(rng, progress, greedy=greedy)
    (observation, _), over = env.reset(seed=int(rng.integers(2**31))), False
    while not over:
        (action,) = worker.actor.act(observation[None])
        observation, reward, terminated, truncated, _ = env.step(action)
        over = terminated or truncated
        worker.observe(float(reward), None if terminated else observation, over=over)


def learn(name: str, problem: Problem, seed: int) -> Figures:
    env = RecordEpisodeStatistics(make(name))
    updates = make_controller(env.observation_space, env.action_space, problem.settings, seed)
    rng, steps = np.random.default_rng(seed), 0

    def progress() -> float:
        return steps / problem.most_steps

    worker = Worker(updates, problem.settings)

    def greedy_return(episodes: int) -> float:
        for _ in range(episodes):
            play(worker, env, rng, progress(), greedy=True)
        return float(np.mean(list(env.return_queue)[-episodes:]))

    with updates.seat():
        while steps < problem.most_steps and greedy_return(CHECK_EPISODES) < problem.good_enough:
            for _ in range(CHECK_EVERY):
                if problem.side_by_side > 1:
                    steps += play_side_by_side(name, problem, updates, rng, progress())
                else:
                    play(worker, env, rng, progress(), greedy=False)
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
