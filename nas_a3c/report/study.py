"""A run as an Optuna study, which `optuna.load_study` and optuna-dashboard open."""

import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from nas_a3c.errors import InputError
from nas_a3c.layers.choices import NOTHING, Value, parse_architecture
from nas_a3c.report.output import new_file
from nas_a3c.report.summary import History
from nas_a3c.space.design import Design
from nas_a3c.store import RunFolder
from nas_a3c.text import printable

_ATTRIBUTES = (
    *("trial", "rank", "architecture", "params", "flops"),
    *("score", "val_accuracy", "test_accuracy", "images_seen"),
)


def write_study(folder: Path, output: Path, force: bool = False) -> Path:
    """Write the finished trials to a new SQLite file, as one study named after the run.

    A trial's value is its first score, the only one that all trials have on equal terms.
    """
    run, output = RunFolder.find(folder), Path(output)
    if output.is_dir() or (output.exists() and output.name.lower() == run.database.name):
        raise InputError(f"{output} already exists, and is no study. Choose another name.")
    if output.exists() and not force:  # Even an earlier export may since have gained notes.
        raise InputError(f"{output} already exists. Choose another name, or add --force.")
    history = History.read(run)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        # Optuna takes a URL, which not every path survives, and commits often: build it aside.
        with new_file(output) as partial, tempfile.TemporaryDirectory() as scratch:
            _save(history, built := Path(scratch, "study.db"))
            shutil.copyfile(built, partial)
    finally:
        optuna.logging.set_verbosity(verbosity)
    return output


def _save(history: History, path: Path) -> None:
    storage = optuna.storages.RDBStorage(f"sqlite:///{path.as_posix()}")
    try:
        name = printable(history.summary.run.resolve().name)
        study = optuna.create_study(storage=storage, study_name=name, direction="maximize")
        study.set_user_attr("summary", history.summary.to_json())
        study.add_trials(_trials(history))
    finally:
        storage.remove_session()
        storage.engine.dispose()


def _trials(history: History) -> Iterator[FrozenTrial]:
    scores = {first.trial: first for first in history.first_scores}
    rows = [row for row in history.leaderboard if row.trial in scores or row.status == "failed"]
    designs = {row.trial: Design.parse(row.architecture) for row in rows if row.change}
    layers = {
        row.trial: designs[row.trial].branches[0].layers
        if row.change
        else parse_architecture(row.architecture)
        for row in rows
    }
    depth = max(map(len, layers.values()), default=0)
    parameters: dict[int, dict[str, Value]] = defaultdict(dict)
    for trial, chosen in layers.items():
        for number, layer in enumerate((*chosen, *[NOTHING] * (depth - len(chosen))), start=1):
            parameters[trial][f"layer{number}"] = layer.kind
            for option, value in layer.options:
                parameters[trial][f"layer{number}.{layer.kind}.{option}"] = value
    for trial, design in designs.items():
        if design.method == "branches":  # Their order means nothing, so each kind is counted.
            parameters[trial] = dict(
                Counter(e.kind for each in design.branches for e in each.parts)
            )
        else:
            ends = {"view": design.branch.view, "stem": design.branch.stem, "head": design.head}
            parameters[trial] |= {name: str(part) for name, part in ends.items()}
            parameters[trial] |= {f"width{n}": e for n, e in enumerate(design.widths or (), 1)}
    distributions = _distributions(parameters.values())
    attempts = {done.architecture: done for done in history.evaluations if done.purpose == "score"}
    # Optuna keeps local times with no zone.
    start = datetime.fromisoformat(history.created_at).astimezone().replace(tzinfo=None)
    for row in sorted(rows, key=lambda row: row.trial):
        first = scores.get(row.trial)
        frozen = optuna.trial.create_trial(
            state=TrialState.COMPLETE if first else TrialState.FAIL,
            value=first.score if first else None,
            params=parameters[row.trial],
            distributions={name: distributions[name] for name in parameters[row.trial]},
            user_attrs={name: getattr(row, name) for name in _ATTRIBUTES},
        )
        if attempt := attempts.get(row.architecture):
            began = attempt.elapsed - sum(vars(attempt.timing).values())
            frozen.datetime_start = start + timedelta(seconds=began)
            frozen.datetime_complete = start + timedelta(seconds=attempt.elapsed)
        yield frozen


def _distributions(trials: Iterable[dict[str, Value]]) -> dict[str, BaseDistribution]:
    seen = defaultdict(set)
    for parameters in trials:
        for name, value in parameters.items():
            seen[name].add(value)
    return {name: _covering(values) for name, values in seen.items()}


def _covering(values: set[Value]) -> BaseDistribution:
    numbers = [value for value in values if not isinstance(value, bool | str)]
    if len(numbers) < len(values):
        return CategoricalDistribution(sorted(values, key=str))
    if all(isinstance(number, int) for number in numbers):
        return IntDistribution(int(min(numbers)), int(max(numbers)))
    return FloatDistribution(min(numbers), max(numbers))
