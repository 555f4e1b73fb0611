"""The designs that a search begins with, made for an input's shape. They are in `openings.toml`."""

import math
import tomllib
from importlib import resources

from nas_a3c.inputs import InputSpec
from nas_a3c.layers import views
from nas_a3c.layers.choices import Choice, parse_architecture, parse_choice
from nas_a3c.layers.cost import Shape
from nas_a3c.layers.ends import Chain
from nas_a3c.layers.front_ends import front_end
from nas_a3c.space.design import Branch, Design
from nas_a3c.space.moves.branching import front_ends, is_audible

STEM_SIDE = 24
STEM_STEPS = 96
"""The stem's stride leaves a picture or a sequence no larger than about this."""
STEM_WIDTH = 64
MOST_PLANES = 8


def openings(
    grid: Shape, fine: bool = False, tight: bool = False, deep: bool = False
) -> dict[str, Design]:
    """Make the openings by name, the default first. `fine` halves the stride, for a large budget.

    `tight` is for a limit on the file or on RAM, where weights and large maps are what run out.
    Only one design then has room for the finer stem, and `fine` makes that one the default.
    `deep` gives the default for pictures more layers, for a larger budget or a larger file.
    """
    kind = "channels" if 1 < grid[2] <= MOST_PLANES else "picture"
    if grid[1] == 1:
        kind = "sequence"
    text = resources.files("nas_a3c.space").joinpath("openings.toml").read_text("utf-8")
    entries = [each for each in tomllib.loads(text)["opening"] if kind in each["suits"]]
    if fine:
        entries.sort(key=lambda each: not each.get("detailed"))
    designs = {}
    for each in entries:
        is_detailed = each.get("detailed", False)
        if tight or not is_detailed:
            parts = each | (each.get("deep", {}) if deep else {})
            parts |= each.get("tight", {}) if tight else {}
            layers, head = parse_architecture(parts["layers"]), parse_choice(parts["head"])
            if kind != "sequence" and not tight:
                layers = tuple(e.but(silu=True) if e.get("kernel") else e for e in layers)
            design = Design((Branch(Choice("picture"), Choice("scale"), layers),), head)
            is_fine = is_detailed if tight else fine
            overlap = parts.get("overlap", not tight)
            design = viewed(design, parse_choice(each["view"]), grid, is_fine, overlap)
            if "stem" in each:
                stride = math.ceil(int(design.branch.stem["stride"]) / (1 if is_fine else 2))
                design = design.but(stem=parse_choice(each["stem"]).but(stride=stride))
            designs[each["name"]] = design
    return designs


def openings_for(
    inputs: InputSpec, fine: bool = False, tight: bool = False, deep: bool = False
) -> dict[str, Design]:
    """Make the openings for these inputs. A sound or a vibration is first of all read in bands."""
    plain = openings(inputs.grid, fine, tight, deep)
    if not (inputs.is_sequence and is_audible(inputs.grid[0], inputs.rate)):
        return plain
    heard, raw = {}, next(iter(plain.items()))
    as_it_is, centred = front_ends(inputs.grid[0], inputs.rate)[0][:2]
    for view, note in ((centred, "centred bands"), (as_it_is, "bands")):
        designs = openings(Chain(front_end(view)).cost(inputs.grid).shape, fine, tight)
        names = "far-sighted sequence", "sequence of rows"
        for name in names if view == centred else names[:1]:
            heard[f"{name}, on {note}"] = designs[name].but(view=view)
    return heard | dict([raw])


def viewed(design: Design, view: Choice, grid: Shape, fine: bool, overlap: bool) -> Design:
    """Give the design this view, and the stem that suits it."""
    if view.kind == "picture":
        view = view.but(size=f"{grid[0]}x{grid[1]}")
    rows, columns, _ = views.view(view).cost(grid).shape
    if columns == 1:
        stem = Choice.of("learned", stride=math.ceil(rows / STEM_STEPS), width=STEM_WIDTH)
    else:
        side = math.sqrt(grid[0] * grid[1])
        stride = 1 if min(grid[:2]) < 16 else max(2, math.ceil(side / STEM_SIDE))
        stem = whitening(min(stride, *grid[:2]), overlap and min(rows, columns) >= 2 * stride + 1)
    stride = math.ceil(int(stem["stride"]) / (2 if fine else 1))
    return design.but(view=view, stem=stem.but(stride=stride))


def whitening(stride: int, overlap: bool) -> Choice:
    stem = Choice.of("whiten", stride=stride)
    return stem.but(overlap=True) if overlap else stem


def bare(grid: Shape, stem: str, fine: bool) -> Branch:
    """Make the stem that layers grow on. Its map has sides of 14 to 28, or twice that if `fine`."""
    rows, columns, _ = grid
    stride = 1 if min(rows, columns) < 16 else max(2, math.ceil(math.sqrt(rows * columns) / 28))
    if columns == 1:
        stride = math.ceil(rows / STEM_STEPS)
    options = {"stride": max(1, stride // 2) if fine else stride} if stem == "whiten" else {}
    return Branch(Choice.of("picture", size=f"{rows}x{columns}"), Choice.of(stem, **options))
