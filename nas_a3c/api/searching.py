"""Starting and resuming searches."""

import os
import tempfile
import time as clock
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from nas_a3c.api.run import Run
from nas_a3c.backbones.catalogue import AUTO, NONE
from nas_a3c.datasets.in_memory import Arrays, Pair, gather
from nas_a3c.display import Display
from nas_a3c.errors import InputError, require_extra
from nas_a3c.executors import trainers
from nas_a3c.export.runtimes import first_line
from nas_a3c.modes import MODES
from nas_a3c.modes.choosing import Order, pose
from nas_a3c.modes.transfer import NoBackboneFits
from nas_a3c.run import opening
from nas_a3c.run.description import stored_settings
from nas_a3c.run.session import Session
from nas_a3c.run.stages import conduct
from nas_a3c.run.state import RunState
from nas_a3c.settings import ARRAYS, MOVABLE, Settings, flag, make_settings, parse_duration
from nas_a3c.store import RunFolder, Store

Source = str | os.PathLike[str] | Pair

IN_MEMORY = "given-in-python.keras"
"""A `keras.Model` is saved under this name, and then read as any user's file is."""


def search(
    dataset: Source | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Search for the best network, train it, and return the finished run.

    `dataset` is a built-in set's name, a path, or `(x, y)` as arrays or pandas objects. Beside
    such a pair, `group` may be an id for each input, and `validation` and `test` further pairs.
    The other keywords are the command's options, as in `time="10m"` or `max_params=50_000`;
    docs/settings.md lists them. `scheduler` may also be a Dask `Client`, and `pretrained` a
    `keras.Model` or a `Run` to carve.
    """
    return start_search({"dataset": dataset, **settings}, config, Launch(quiet))


def resume(
    folder: str | os.PathLike[str] | None = None,
    *,
    time: str | float | None = None,
    trials: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Spend what is left of a run's budget, to which `time` and `trials` add.

    The keywords may name new trainers (`workers`, `scheduler`, `device`) or a new place for the
    same data (`dataset`, `data_dir`). A run that was given arrays needs them again, as `dataset`,
    `group`, `validation` and `test`.
    """
    return resume_search(folder, time, trials, settings, Launch(quiet))


class Launch:
    """Where a call prints, when it began, and the run folder that it works in."""

    def __init__(self, quiet: bool = False, started: float | None = None) -> None:
        self.display = Display(quiet=quiet)
        self.started = clock.monotonic() if started is None else started
        self.folder: RunFolder | None = None
        """This is set as soon as there is a run that could be resumed."""


def start_search(values: Mapping[str, Any], config: Any, launch: Launch) -> Run:
    values, arrays, client = separate(values)
    with parent_as_a_path(values) as values:
        return start(make_settings(values, config), arrays, client, launch)


@contextmanager
def parent_as_a_path(values: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Yield the keywords with a path in place of any `Run` or `keras.Model` as `pretrained`."""
    if not hasattr(parent := values.get("pretrained"), "save"):
        yield {**values, "pretrained": parent.folder} if isinstance(parent, Run) else values
        return
    with tempfile.TemporaryDirectory() as folder:
        try:
            parent.save(path := Path(folder, IN_MEMORY))  # type: ignore[union-attr]
        except Exception as error:  # A user's own layer may raise anything.
            raise InputError(f"The model cannot be saved: {first_line(error)}") from error
        yield {**values, "pretrained": path}


def start(
    settings: Settings,
    arrays: Arrays | None,
    client: Any,
    launch: Launch,
    given: Order | None = None,
) -> Run:
    if settings.resume and settings.out and RunFolder(settings.out).database.exists():
        _require_same(settings, RunFolder(settings.out), given)
        movable = settings.model_dump(include=settings.model_fields_set & set(MOVABLE))
        objects = {"dataset": arrays, "scheduler": client}
        changes = movable | {name: value for name, value in objects.items() if value is not None}
        return resume_search(settings.out, None, None, changes, launch)
    if settings.out:
        RunFolder(settings.out).require_free()
    with (
        _cluster(settings.scheduler, client) as client,
        nullcontext() if client else trainers.head_start(settings),
    ):

        def begin(settings: Settings, *warnings: str) -> Run:
            problem, state = pose(settings, arrays, given, launch.display, launch.started, warnings)
            with opening.create(problem, state, launch.display, launch.started) as opened:
                return _conduct(opened, client, launch)

        try:
            return begin(settings)
        except NoBackboneFits as error:
            warning = f"{error} So the search started from nothing."
            launch.started += error.download_seconds
        out = launch.folder.path if launch.folder else settings.out
        return begin(settings.model_copy(update={"pretrained": NONE, "out": out}), warning)


def resume_search(
    path: Any, time: Any, trials: int | None, values: Mapping[str, Any], launch: Launch
) -> Run:
    folder = RunFolder.find(path)
    changes, arrays, client = separate(values)
    if arrays is not None:
        del changes["dataset"]
        if arrays.groups is not None:
            changes.pop("group", None)
    if fixed := sorted(set(changes) - set(MOVABLE)):
        raise InputError(f"{flag(fixed[0])} cannot change when a run goes on. Start a new search.")
    more = parse_duration("--time", time), make_settings({"trials": trials}).trials
    launch.folder = folder
    with (
        _cluster(changes.get("scheduler"), client) as client,
        opening.reopen(folder, changes, more, arrays, launch.display, launch.started) as opened,
    ):
        if opened is not None:
            return _conduct(opened, client, launch)
    launch.display.say("This run is finished. Give it more with --time or --trials.")
    Run(folder.path).report()
    return Run(folder.path)


def _conduct(opened: Session, client: Any, launch: Launch) -> Run:
    launch.folder = opened.folder
    launch.display.say(f"Run folder: {opened.folder.path}")
    with ExitStack() as stack:
        if opened.settings.tensorboard:
            from nas_a3c.report.tensorboard import TensorBoardLog

            log = stack.enter_context(closing(TensorBoardLog(opened.folder.path)))
            opened.on_episode = log.add
        conduct(opened, MODES[opened.journal.state.mode], client)
    run = Run(opened.folder.path)
    run.report()
    return run


def separate(values: Mapping[str, Any]) -> tuple[dict[str, Any], Arrays | None, Any]:
    """Split a call's keywords into settings that can be stored, the arrays and the Dask client."""
    source, plain = gather(values.get("dataset"), values)
    arrays = client = None
    if isinstance(source, Arrays):
        arrays, plain["dataset"] = source, ARRAYS
    if not isinstance(plain.get("scheduler", ""), str | os.PathLike):
        client = plain.pop("scheduler")
    return plain, arrays, client


@contextmanager
def _cluster(scheduler: Any, client: Any) -> Iterator[Any]:
    """Yield a new Dask client for `scheduler`, or else the caller's, which is left open."""
    if not scheduler:
        yield client
        return
    require_extra("--scheduler", "distributed", "dask")
    from nas_a3c.executors.cluster import connect

    with closing(connect(str(scheduler))) as own:
        yield own


def _require_same(settings: Settings, folder: RunFolder, asked: Order | None) -> None:
    with Store.open(folder.database) as store:
        stored, state = store.info.settings, RunState.from_json(store.info.plan)
    if asked and state.plan and str(asked.design.network(state.task()).design) != state.given:
        raise InputError(f"The run in {folder.path} is of another design. Choose another --out.")
    given = stored_settings(settings)
    for name in sorted(settings.model_fields_set & set(given) - set(MOVABLE)):
        # A run stores the --pretrained that its data and its limits allowed.
        is_settled = name == "pretrained" and (
            all(str(each[name]).endswith(IN_MEMORY) for each in (given, stored))
            or (not settings.parent_file and (given[name] in (AUTO, NONE) or stored[name] == NONE))
        )
        if given[name] != stored.get(name) and not is_settled:
            how = f"with {flag(name)} {stored.get(name)}, not {given[name]}"
            if stored.get(name) is None:
                how = f"without {flag(name)}"
            raise InputError(
                f"The run in {folder.path} was started {how}. "
                "Use `nas-a3c resume` to give it more time or trials, or choose another --out."
            )
