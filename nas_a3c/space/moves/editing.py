"""The edits that a search may make to a design, and the space in which episodes choose them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from inspect import signature

import numpy as np

from nas_a3c.layers.blocks import BUILT_IN
from nas_a3c.layers.choices import NOTHING, Architecture, Choice, Decisions, architecture_of
from nas_a3c.layers.cost import Shape
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.design import Design
from nas_a3c.space.network import Network
from nas_a3c.space.openings import STEM_WIDTH, viewed, whitening
from nas_a3c.space.sizing import sized

MOST_LAYERS = 8
HIDDEN = 128

_VIEWS = {
    "picture": Choice("picture"),
    "rows": Choice.of("sequence", along="rows"),
    "columns": Choice.of("sequence", along="columns"),
    "planes": Choice("planes"),
}
_LINES = "sequence", "bands"
_HEADS = {
    "pooled": Choice("pooled"),
    "rows": Choice.of("pooled", keep="rows"),
    "columns": Choice.of("pooled", keep="columns"),
    "flat": Choice("flat"),
}


def _with(layer: Choice, **changes: int | str | bool) -> Architecture:
    """Change these options of the layer, if its kind has them."""
    fits = changes.keys() <= signature(BUILT_IN[layer.kind]).parameters.keys()
    return (layer.but(**changes) if fits else layer,)


_LAYER_EDITS: dict[str, Callable[[Choice], Architecture]] = {
    "remove": lambda layer: (),
    "add_res": lambda layer: (layer, Choice.of("res", convs=1, kernel=3)),
    "add_stage": lambda layer: (layer, Choice.of("conv", kernel=3, pool=True, width=0)),
    "widen": lambda layer: _with(layer, width=3 * int(layer.get("width")) // 2),
    "kernel5": lambda layer: _with(layer, kernel=5),
    "tall": lambda layer: _with(layer, kernel="5x1"),
    "wide": lambda layer: _with(layer, kernel="1x5"),
    "dilate": lambda layer: _with(layer, dilation=2) if layer.get("stride", 1) == 1 else (layer,),
    "stride": lambda layer: (
        _with(layer, pool=False, stride=2, dilation=1) if layer.get("pool") else (layer,)
    ),
}

EDITS: tuple[tuple[Choice, ...], ...] = (
    tuple(Choice.of("head", to=to) for to in (*_HEADS, "hidden")),
    tuple(Choice.of("stem", to=to) for to in ("finer", "coarser", "other")),
    *(tuple(Choice.of(kind, layer=n) for kind in _LAYER_EDITS) for n in range(1, MOST_LAYERS + 1)),
    tuple(Choice.of("view", to=to) for to in _VIEWS),
)
"""An episode meets the edits in this order. The view is last, as the openings tried each."""


def edited(design: Design, edits: Architecture, grid: Shape) -> Design:
    """Apply the edits that fit the design. They number its layers as they were before any edit."""
    for edit in reversed(edits):
        if edit.kind == "head":
            design = design.but(head=_head(design, str(edit["to"])))
        elif edit.kind == "stem":
            design = design.but(stem=_stem(design, str(edit["to"])))
        elif edit.kind == "view":
            design = _view(design, _VIEWS[str(edit["to"])], grid)
        else:
            design = design.but(layers=_layers(design, edit))
    return design


def _head(design: Design, to: str) -> Choice:
    hidden = design.head.get("hidden")
    if to == "hidden":
        options = {name: value for name, value in design.head.options if name != "hidden"}
        return Choice.of(design.head.kind, **options) if hidden else design.head.but(hidden=HIDDEN)
    if design.branch.view.kind in _LINES and to in ("rows", "columns"):
        return design.head
    return _HEADS[to].but(hidden=hidden) if hidden else _HEADS[to]


def _stem(design: Design, to: str) -> Choice:
    stem, stride = design.branch.stem, int(design.branch.stem["stride"])
    if to == "other" and design.branch.view.kind in _LINES:
        return stem  # Its patches can be too long to whiten.
    if to == "other":
        learned = Choice.of("learned", stride=stride, width=STEM_WIDTH // 4)
        return learned if stem.kind == "whiten" else whitening(stride, overlap=True)
    step = max(1, stride // 3)
    return stem.but(stride=max(1, stride - step) if to == "finer" else stride + step)


def _view(design: Design, view: Choice, grid: Shape) -> Design:
    same = view == design.branch.view or view.kind == design.branch.view.kind == "picture"
    if same or grid[1] == 1 or (view.kind == "planes" and grid[2] == 1):
        return design
    square = tuple(
        each.but(kernel=3) if each.get("kernel") else each for each in design.branch.layers
    )
    return viewed(design.but(layers=square), view, grid, fine=False, overlap=True)


def _layers(design: Design, edit: Choice) -> Architecture:
    layers, place = design.branch.layers, int(edit["layer"]) - 1
    on_a_line = design.branch.view.kind in _LINES and edit.kind in ("tall", "wide")
    if place >= len(layers) or on_a_line:
        return layers
    new = list(_LAYER_EDITS[edit.kind](layers[place]))
    if edit.kind == "add_stage":
        widths = [int(each.get("width")) for each in layers[: place + 1]]
        new[-1] = new[-1].but(width=3 * max(16, *widths) // 2)
    if edit.kind.startswith("add_") and any(each.get("silu") for each in layers):
        new[-1] = new[-1].but(silu=True)
    changed = (*layers[:place], *new, *layers[place + 1 :])
    return changed if 0 < len(changed) <= MOST_LAYERS else layers


MOST_EDITS = 2
"""One episode makes at most this many edits. The next goes on from a new incumbent."""


class EditingSpace:
    """A space whose decisions are edits of one design. Each result is sized to the constraints."""

    depth = len(EDITS)
    stops_at_loss = True

    def __init__(self, start: Network, constraints: Sequence[Constraint]) -> None:
        self._start, self._constraints = start, constraints
        self.network = lru_cache(maxsize=1_000)(self._network)

    def choices(self, step: int) -> Sequence[Choice]:
        return NOTHING, *EDITS[step]

    def allowed(self, decisions: Decisions) -> np.ndarray:
        room = len(architecture_of(decisions)) < MOST_EDITS
        return np.array([True, *(room and self._applies(edit) for edit in EDITS[len(decisions)])])

    def _applies(self, edit: Choice) -> bool:
        design, grid = self._start.design, self._start.task.inputs.grid
        if edited(design, (edit,), grid) == design:
            return False
        return (network := self.network((edit,))) is not None and network.design != design

    def _network(self, edits: Architecture) -> Network | None:
        if not edits:
            return self._start
        task = self._start.task
        return sized(task, edited(self._start.design, edits, task.inputs.grid), self._constraints)
