"""Training one given design, with no search."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nas_a3c.api.run import Run
from nas_a3c.api.searching import Launch, Source, parent_as_a_path, separate, start
from nas_a3c.backbones.catalogue import AUTO, NONE
from nas_a3c.errors import InputError
from nas_a3c.modes.choosing import Order
from nas_a3c.run.state import RunState
from nas_a3c.settings import TRAINING, flag, make_settings
from nas_a3c.space.definition import read_definition
from nas_a3c.space.given import GivenDesign
from nas_a3c.store import RunFolder, Store
from nas_a3c.text import command


def train(
    design: str | os.PathLike[str] | Run,
    dataset: Source | None = None,
    *,
    trial: int | None = None,
    config: str | os.PathLike[str] | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Train one design anew, and return the finished run.

    `design` is a design's text, or a run: its best, or its `trial`. The keywords are those of
    `search`, as far as they bear on data, limits and training.
    """
    source = design.folder if isinstance(design, Run) else design
    with parent_as_a_path({"dataset": dataset, **settings}) as values:
        return start_training(source, trial, values, config, Launch(quiet))


def start_training(
    design: str | os.PathLike[str],
    trial: int | None,
    values: Mapping[str, Any],
    config: Any,
    launch: Launch,
) -> Run:
    values, arrays, client = separate(values)
    # A file of settings may be shared with a search, and what is only for searching is not used.
    asked = make_settings(values, config)
    if foreign := sorted(set(values) - set(TRAINING)):
        raise InputError(f"{flag(foreign[0])} is for searching, and train does not search.")
    chosen = asked.model_dump(include=asked.model_fields_set & set(TRAINING))
    if "dataset" not in chosen:
        raise InputError("Name the data to train on, with --dataset.")
    if isinstance(design, str) and not _names_a_run(design):
        if trial is not None:
            raise InputError("--trial picks a design from a run. Name the run, not a design.")
        definition = read_definition(asked.space)
        given = Order(GivenDesign(design, definition), definition)
        weights = asked.pretrained
    else:
        given, weights = _from_run(RunFolder.find(Path(design)), trial)
        weights = weights if asked.pretrained in (None, NONE) else asked.pretrained
    backbone, model = given.design.backbone, given.design.model
    if asked.pretrained not in (None, NONE) and not (backbone or model):
        raise InputError("This design starts from nothing, so --pretrained has no use.")
    source = weights if (backbone or model) and weights not in (None, AUTO, NONE) else backbone
    episode = "carve" if model else "edit"
    if bool(model) != bool(make_settings({"pretrained": source}).parent_file):
        parent = "the .keras file or the run" if model else f"the weights of {backbone}"
        raise InputError(f"For this design, --pretrained must name {parent} that it starts from.")
    fixed = {"strategy": "none", "episode": episode, "space": "conv", "pretrained": source}
    return start(make_settings(chosen | fixed), arrays, client, launch, given)


def _names_a_run(text: str) -> bool:
    """Tell a run's path from a design, which never has a slash in it."""
    return os.path.exists(os.path.expanduser(text)) or (  # noqa: PTH110, PTH111 (text may be long)
        "/" in text and not set(text) & set("|(")
    )


def _from_run(folder: RunFolder, trial: int | None) -> tuple[Order, str | None]:
    """Return a run's design, and where the weights that it starts from are, if it has any."""
    with Store.open(folder.database) as store:
        info, leaders = store.info, store.leaderboard(limit=1)
        if trial is None and not (leaders and leaders[0].is_best):
            raise InputError(f"That run has no design yet. Go on: {command('resume', folder.path)}")
        name = store.trial(leaders[0].trial if trial is None else trial).architecture
    state = RunState.from_json(info.plan)
    design = GivenDesign(str(state.task().named(name).design), state.definition)
    weights = str(folder.parent) if design.model else info.settings.get("pretrained")
    return Order(design, state.definition, state.image_side), weights
