"""What each searcher finds among the real children of one parent, for the children that it spends.

    python -m benchmarks.carving_searchers TASK... [--set max_size=512KB max_ram=256KB] [--seeds 5]

A task's parent is trained or ranked once, as in a search with these settings. That run's folder,
under `benchmarks/results`, keeps every child's reward, so searchers and seeds share them and the
command goes on where it stopped. Every searcher starts from the rule's child, and pays for each
other network the first time that it asks for it. The child with the best reward so far is then
repaired with care and judged on the test split, which no searcher sees.
"""

import argparse
import json
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.seeds import RESULTS, Figures, measure
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.display import Display
from nas_a3c.errors import SearchOver
from nas_a3c.evaluator.jobs import Predict
from nas_a3c.layers.choices import Architecture
from nas_a3c.modes import MODES
from nas_a3c.modes.children import Children
from nas_a3c.modes.choosing import pose
from nas_a3c.modes.methods.carved import CarvedNetworks
from nas_a3c.records import Episode, Estimate, Evaluation
from nas_a3c.run import opening
from nas_a3c.run.episodes import Moves
from nas_a3c.run.session import Session
from nas_a3c.run.stages import conduct
from nas_a3c.searchers import make_searcher
from nas_a3c.searchers.environment import Score
from nas_a3c.searchers.loop import run_episodes
from nas_a3c.settings import make_settings
from nas_a3c.store import RunFolder

SEARCHERS: dict[str, dict[str, Any]] = {
    "discrete": {},
    "continuous": {"actions": "continuous"},
    "random": {"strategy": "random"},
    "evolution": {"strategy": "evolution"},
    "tpe": {"strategy": "tpe"},
    "random-changes": {"guide": False, "greedy_every": 0, "epsilon": 1, "final_epsilon": 1},
}
"""The last makes a few random changes to the best child so far, with no policy and no guide."""


class Counting:
    """Scores children for one search, as a memo that began with only the rule's child would."""

    def __init__(self, moves: Moves, most: int) -> None:
        self._moves, self._most = moves, most
        start = moves.scorer.score(())
        self.rewards = {start.name: start.value or 0.0}

    def score(self, architecture: Architecture) -> Score:
        if self.progress() >= 1:
            raise SearchOver
        score = self._moves.scorer.score(architecture)
        is_known = score.name is None or score.name in self.rewards
        if not is_known:
            self.rewards[score.name] = score.value or 0.0
        return Score(score.value, score.failed, score.lost, is_known, score.name)

    def progress(self) -> float:
        return (len(self.rewards) - 1) / self._most

    def best(self, children: int) -> str | None:
        return max(list(self.rewards)[: children + 1], key=self.rewards.__getitem__)


class Contest:
    def __init__(self, session: Session, children: Children, marks: list[int]) -> None:
        self._session, self._children, self._marks = session, children, marks

    def run(self, settings: dict[str, Any], seed: int) -> Figures:
        """Return the points of merit over the rule's child, and the controller's share of time."""
        moves, episodes = self._children.moves(), list[Episode]()
        scorer = Counting(moves, max(self._marks))
        searcher = make_searcher(ControllerSettings(**settings), moves.space, seed)
        run_episodes(searcher, scorer, on_episode=episodes.append)
        start, figures = scorer.best(0), {}
        for mark in self._marks:
            best = scorer.best(mark)
            figures[f"seen {mark}"] = 100 * (scorer.rewards[best] - scorer.rewards[start])
            figures[f"unseen {mark}"] = 100 * (self._unseen(best) - self._unseen(start))
        spent = sum(sum(vars(self._first(name).timing).values()) for name in scorer.rewards)
        return figures | {"controller": sum(e.controller_seconds for e in episodes) / spent}

    def _first(self, name: str | None) -> Evaluation:
        store = self._session.store
        return store.evaluations("score", trial_id=store.trial_id(name or ""))[-1]

    def _unseen(self, name: str | None) -> float:
        session, file = self._session, self._session.folder.path / "unseen.json"
        known = json.loads(file.read_text()) if file.exists() else {}
        if name not in known:
            child = CarvedNetworks(session).repaired(self._first(name))
            job = Predict(session.network(child), session.memo.required_weights(child), "test")
            known[name] = session.executor.run(job).merit
            file.write_text(json.dumps(known))
        return known[name]


class Done(Exception):  # noqa: N818
    """The contest has taken the place of the run's episodes, and the run goes no further."""


def compare(task: str, options: argparse.Namespace) -> None:
    label = "_".join([Path(task).stem, *options.set])
    folder, display = RunFolder(RESULTS / "carving" / label), Display(quiet=True)
    if folder.database.exists():
        opened = opening.reopen(folder, {}, (None, None), None, display, time.monotonic())
    else:
        asked = {"time": "5m"} | dict(each.split("=", 1) for each in options.set)
        settings = make_settings({"dataset": task, "out": folder.path, "workers": 1, **asked})
        problem, state = pose(settings, None, None, display, started := time.monotonic())
        opened = opening.create(problem, state, display, started)
    with opened as session, suppress(Done):

        class Contested(MODES[session.journal.state.mode]):
            def moves(self) -> Iterable[Moves]:
                if not (children := getattr(self, "_children", None)):
                    raise SystemExit(f"These settings do not lead to carving on {task}.")
                session.journal.update_round(search_until=None)
                report(label, Contest(session, children, options.children), options)
                raise Done

        conduct(session, Contested)


def report(label: str, contest: Contest, options: argparse.Namespace) -> None:
    columns = [f"{kind} {mark}" for kind in ("seen", "unseen") for mark in options.children]
    print("", label, *columns, "controller", "", sep=" | ")
    for name in options.only:
        file = f"carving/{label}-{name}-{'-'.join(map(str, options.children))}"
        runs = measure(file, range(options.seeds), partial(contest.run, SEARCHERS[name]))
        cells = [Estimate.of([each[e] for each in runs]) for e in (*columns, "controller")]
        print("", name, *cells, "", sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--set", nargs="+", default=["max_size=512KB", "max_ram=256KB"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--children", nargs="+", type=int, default=[25, 100])
    parser.add_argument("--only", nargs="+", choices=SEARCHERS, default=list(SEARCHERS))
    options = parser.parse_args()
    for task in options.tasks:
        compare(task, options)


if __name__ == "__main__":
    main()
