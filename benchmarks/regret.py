"""Regret of every strategy on tables of published results, with Optuna's samplers beside them.

    python -m benchmarks.regret TABLE.csv... [--seeds 50] [--only NAME...]

Optuna's GP sampler needs PyTorch.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import optuna

from benchmarks.seeds import Figures, measure
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.optuna import ActorCriticSampler
from nas_a3c.records import Estimate
from nas_a3c.searchers.replay import TableScorer, search_table
from nas_a3c.searchers.tables import Table, read_table

MARKS = (25, 50, 100)

Search = Callable[[Table, int, int], TableScorer]


def strategy(**settings: object) -> Search:
    return lambda table, *rest: search_table(table, ControllerSettings(**settings), *rest)


def uniform_proposals(table: Table, trials: int, seed: int) -> TableScorer:
    """The guide screens as many proposals as ever, but none comes from the actor."""
    settings = ControllerSettings(
        epsilon=1, final_epsilon=1, freeze_controller=True, greedy_every=0
    )
    return search_table(table, settings, trials, seed)


def through_optuna(sampler: type, table: Table, trials: int, seed: int) -> TableScorer:
    """Ordered columns are integer parameters, so that every sampler can use their order."""
    scorer = TableScorer(table, trials, seed)
    study = optuna.create_study(direction="maximize", sampler=sampler(seed=seed))

    def suggest(trial: optuna.Trial, step: int) -> object:
        values = table.space.values(step)
        if isinstance(values[0], str):
            return trial.suggest_categorical(f"layer_{step}", values)
        return values[trial.suggest_int(f"layer_{step}", 0, len(values) - 1)]

    # Repeats are free, but a sampler that only repeats itself has to end somewhere.
    for _ in range(10 * trials):
        trial = study.ask()
        values = [suggest(trial, step) for step in range(table.space.depth)]
        study.tell(trial, scorer.score(table.space.architecture(values)).value)
        if scorer.progress() == 1:
            break
    return scorer


SEARCHES: dict[str, Search] = {
    "actor-critic": strategy(),
    "sampler": partial(through_optuna, ActorCriticSampler),
    "no-guide": strategy(guide=False),
    "uniform-proposals": uniform_proposals,
    "random": strategy(strategy="random"),
    "evolution": strategy(strategy="evolution"),
    "tpe": strategy(strategy="tpe"),
    "optuna-tpe": partial(through_optuna, optuna.samplers.TPESampler),
    "optuna-gp": partial(through_optuna, optuna.samplers.GPSampler),
}


def regrets(search: Search, table: Table, trials: int, seed: int) -> Figures:
    scorer = search(table, trials, seed)
    marks = {str(mark): scorer.regret(mark) for mark in MARKS if mark <= trials}
    return {**marks, "distinct": len(scorer.asked)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--trials", type=int, choices=MARKS, default=50)
    parser.add_argument("--only", nargs="+", choices=SEARCHES, default=list(SEARCHES))
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)

    for path in options.tables:
        table = read_table(path)
        print(f"{path.stem}: mean regret after {MARKS} trials, then the fewest distinct trials")
        for name in options.only:
            run = partial(regrets, SEARCHES[name], table, options.trials)
            runs = measure(f"regret/{path.stem}-{name}-{options.trials}", range(options.seeds), run)
            marks = [mark for mark in MARKS if mark <= options.trials]
            cells = [Estimate.of([each[str(mark)] for each in runs]) for mark in marks]
            fewest = min(each["distinct"] for each in runs)
            print("", name, *cells, fewest, "", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
