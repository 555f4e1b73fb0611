"""A design of several branches, in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass

from nas_a3c import text
from nas_a3c.layers.choices import Choice
from nas_a3c.space.design import PLAIN, Branch, Design

_VIEWS = {
    "raw": "the signal as it is",
    "slope": "its change from step to step",
    "normalised": "its shape, whatever its level and size",
    "envelope": "how strongly it moves, in windows of {window} steps",
    "spectrum": "which frequencies it holds overall",
    "bands": "{count} frequency bands over time, in windows of {window} steps",
}
_POOLINGS = {
    "every_step": "every value in its place",
    "levels": "its mean, spread and extremes",
    "share": "how often each occurs",
    "peaks": "how often and how strongly each occurs",
}


@dataclass(frozen=True)
class Described:
    parts: tuple[Choice, ...]
    words: str
    worth: float | None
    """A trained branch has no worth of its own."""


def described(design: Design, worths: Mapping[str, float]) -> list[Described]:
    """Describe each branch, the most useful first."""
    found = [
        Described(each.parts, _words(each, each in design.fixed), worths.get(str(each)))
        for each in design.branches
    ]
    return sorted(found, key=lambda each: -(1 if each.worth is None else each.worth))


def in_short(name: str) -> str:
    """Shorten the name of a design with several branches, for a line of the terminal."""
    if " + " not in name:
        return name
    design = Design.parse(name)
    kinds = ", ".join(dict.fromkeys(each.view.kind for each in design.fixed))
    return (
        f"{len(design.fixed)} solved {'branches' if design.fixed[1:] else 'branch'} ({kinds})"
        + (" and a trained one" if design.trained else "")
    )


def _words(branch: Branch, is_fixed: bool) -> str:
    view = _VIEWS[branch.view.kind].format(**dict(branch.view.options))
    if branch.view.get("centred"):
        view += ", less each band's mean"
    if not is_fixed:
        return f"A trained network on {view}."
    (pooling,), stem = branch.layers, branch.stem
    keeps = _POOLINGS[pooling.kind]
    if (segments := int(pooling.get("segments", 1))) > 1:
        keeps += f", in {segments} stretches"
    if stem == PLAIN:
        return f"Looks at {view}, and keeps {keeps}."
    span = (int(stem.get("size", 9)) - 1) * int(stem.get("dilation", 1)) + 1
    patterns = (
        f"{text.plural(int(stem['count']), 'pattern')} that span {text.plural(span, 'value')}"
    )
    return f"Looks at {view}, for {patterns}, and keeps {keeps}."
