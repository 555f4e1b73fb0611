"""Choosing the backbone, cut and resolution to carve, by the scores of the rule's children."""

import math
from collections.abc import Iterator, Sequence

from nas_a3c.backbones.catalogue import AUTO, BACKBONES
from nas_a3c.errors import InputError
from nas_a3c.layers.choices import Choice
from nas_a3c.modes import parents
from nas_a3c.modes.children import Children
from nas_a3c.modes.methods.carved import CarvedNetworks
from nas_a3c.run import ladder
from nas_a3c.run.planning import affordable_side
from nas_a3c.run.session import Session
from nas_a3c.settings import Settings
from nas_a3c.space import starts
from nas_a3c.space.constraints import Constraint, excess, whole_cost_cap
from nas_a3c.space.design import Branch, Design
from nas_a3c.space.rule import narrowest

PARENTS = ("mobilenetv4", 3), ("efficientnet-lite", 3), ("mobilenetv4", 4)
"""These backbones and cuts are tried in turn, for as long as there is time."""
STARTS_SHARE = 0.06
"""Another start is tried until the starts have taken this share of the time."""
TUNING_COST = 3.0
"""A pretrained child may cost this many times as much as a new network, as it needs fewer steps."""
USUAL_SIDE, USUAL_IMAGES = 208, 2_000
MOST_ENLARGING, MOST_ENLARGED = 2, 128
BYTES_PER_PIXEL, FLOPS_PER_PIXEL = 12, 2_500
"""A child that is worth having needs about this much RAM, and arithmetic, for each pixel."""
MOST_OVER_RAM = 2.5
"""A backbone whose maps need more than this multiple of the RAM would lose too much of them."""
COARSER, CRAMPED = 0.75, 0.7
"""A coarser resolution is tried where the child has less than this share of its parent's FLOPs."""


def side_for(settings: Settings, images: int) -> int:
    """Return the side of the pictures that the time and the limits leave a child room for."""
    by_ram = (settings.max_ram or math.inf) / BYTES_PER_PIXEL
    by_flops = (settings.max_flops or math.inf) / FLOPS_PER_PIXEL
    usual = round(USUAL_SIDE * max(1, USUAL_IMAGES / images) ** 0.1)
    by_time = affordable_side(settings, images, usual, least=starts.FAIR_SIDE)
    return max(32, round(min(by_time, math.sqrt(min(by_ram, by_flops)))))


def tuning_cap(session: Session, usual: float) -> Constraint:
    """Bound a child's cost, where a new network could take the `usual` seconds an image."""
    return whole_cost_cap(TUNING_COST * usual, session.plan.device.speed)


def best(session: Session, limits: Sequence[Constraint]) -> Children | None:
    """Return the children of the best start, or None if no backbone fits the limits."""
    until = session.clock.spent + STARTS_SHARE * session.budget.left
    side = min(side_for(session.settings, session.dataset.examples), _most_side(session))
    found: list[Children] = []

    def merit(children: Children) -> float:
        return ladder.merit(session, children.first())

    def may_go_on() -> bool:
        return not found or (session.clock.spent < until and session.budget.has_trials)

    for stem in _stems(session):
        if may_go_on() and (children := _start(session, stem, side, limits, not found)):
            found.append(children)
    if not found:
        return None
    leader = max(found, key=merit)
    assert leader.start is not None
    if leader.start.flops < CRAMPED * leader.whole.flops and session.budget.has_trials:
        design = _design(session, leader.whole.design.branch.stem, COARSER * side)
        if (coarser := Children(session, leader.parent, design, limits)).start:
            found.append(coarser)
    found.sort(key=merit, reverse=True)
    if found[1:]:  # The best two meet again on more examples.
        repaired = CarvedNetworks(session).repaired
        found[:2] = sorted(found[:2], key=lambda e: -ladder.merit(session, repaired(e.first())))
    return next(filter(Children.fits, found), None)


def _stems(session: Session) -> Iterator[Choice]:
    """Yield the usual parents or, if the run has none of those, the first backbone that it has."""
    names, is_tight = session.problem.backbones, session.settings.is_tight
    if session.settings.pretrained == AUTO and not session.is_new:
        names.keep_what_can_be_had()
    usable = [
        e
        for e in names
        if BACKBONES[e].can_be_carved and (BACKBONES[e].survives_int8 or not is_tight)
    ]
    usual = [each for each in PARENTS if each[0] in usable]
    for name, cut in usual or [(e, cut) for e in usable[:1] for cut in BACKBONES[e].cuts[-2:]]:
        yield Choice.of(name, stages=cut)


def _start(
    session: Session, stem: Choice, side: float, limits: Sequence[Constraint], is_needed: bool
) -> Children | None:
    design = _design(session, stem, side)
    try:
        whole = parents.whole(session, design)
    except InputError as error:
        session.warn(f"The search went without {stem.kind}. {error}")
        return None
    if excess(limits, least := narrowest(whole)) > 0 or not session.fits(least):
        return None
    if not is_needed and whole.ram_bytes > MOST_OVER_RAM * (session.settings.max_ram or math.inf):
        return None
    children = Children(session, parents.ranked(session, design), design, limits)
    return children if children.start and children.first().status == "done" else None


def _most_side(session: Session) -> float:
    """Return the side to which small pictures may be enlarged, as backbones then see more."""
    own = math.sqrt(math.prod(session.task.inputs.grid[:2]))
    return max(own, min(MOST_ENLARGING * own, MOST_ENLARGED), starts.SMALLEST_SIDE)


def _design(session: Session, stem: Choice, side: float) -> Design:
    """Pictures that have about this side already are not resized."""
    rows, columns, _ = grid = session.task.inputs.grid
    is_near = abs(math.log(side / math.sqrt(rows * columns))) < 0.12
    size = f"{rows}x{columns}" if is_near else starts.size_like(grid, side, unit=8)
    return Design((Branch(Choice.of("picture", size=size), stem),), Choice("pooled"))
