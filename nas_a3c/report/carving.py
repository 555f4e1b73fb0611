"""A run's carved models beside their parent: their figures, and their widths layer by layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from nas_a3c.layers.cost import Shape
from nas_a3c.layers.graph import Graph
from nas_a3c.records import Evaluation, FinalModel, Trial
from nas_a3c.space.design import Design
from nas_a3c.store import Store

WINNER, PARENT, SMALLER = "Winner", "Parent", "Smaller"
FLOAT_BYTES = 4


@dataclass(frozen=True)
class Entry:
    """One model in the line-up: the winner, its parent or a smaller model."""

    role: str
    number: int
    trial: Trial
    score: float | None
    is_cross_validated: bool
    """Whether it was scored on training examples, each left out in turn, and not on validation."""
    is_untuned: bool
    file_bytes: int | None = None
    latency_ms: float | None = None
    is_measured: bool = False
    """Only the winner's file and time are measured. The others' are estimated from those."""

    @property
    def design(self) -> Design:
        return Design.parse(self.trial.design or self.trial.architecture)

    @property
    def basis(self) -> str:
        basis = "cross-validation" if self.is_cross_validated else "validation"
        return f"{basis}, untuned" if self.is_untuned else basis


def is_carved(architecture: str) -> bool:
    return "| carved" in architecture


def widths_of(architecture: str) -> str:
    """Return a carved child's widths as text, and nothing for any other design."""
    return architecture.partition("| carved(widths=")[2].removesuffix(")").replace("-", " ")


def lineup(
    store: Store, winner: int, smaller: Sequence[int], final: FinalModel | None
) -> list[Entry]:
    """List the parent, the winner and the smaller models. With none carved, the list is empty."""
    plan, best = store.info.plan, store.longest_evaluation(winner)
    if not (smaller or is_carved(best.architecture)):
        return []

    def model(role: str, evaluation: Evaluation) -> Entry:
        trial = store.trial(number := store.trial_id(evaluation.architecture) or 0)
        design, is_solved = Design.parse(trial.design or trial.architecture), not evaluation.steps
        is_left_out = is_solved and design.is_cross_validated
        is_untuned = is_solved and role != PARENT and bool(design.carving)
        return Entry(role, number, trial, evaluation.score, is_left_out, is_untuned)

    ours = model(WINNER, best)
    others = [model(SMALLER, store.longest_evaluation(each)) for each in smaller]
    if (ranking := store.lookup(plan.get("parent") or "")) and ranking.inherits != best.key:
        others.insert(0, model(PARENT, ranking))
    if final:
        size = final.int8.file_bytes if final.int8 else final.file_bytes
        ours = replace(ours, file_bytes=size, latency_ms=final.latency_ms, is_measured=True)
        others = [_estimated(each, ours, is_int8=bool(final.int8)) for each in others]
    first = others[:1] if is_carved(best.architecture) and ranking else []
    return [*first, ours, *others[len(first) :]]


def _estimated(model: Entry, measured: Entry, is_int8: bool) -> Entry:
    """Scale the measured time by FLOPs, and count the file's bytes from the weights."""
    own, known = model.trial, measured.trial
    extra = (measured.file_bytes or 0) - FLOAT_BYTES * known.params
    size = own.int8_bytes if is_int8 else FLOAT_BYTES * own.params + max(0, extra)
    latency = (measured.latency_ms or 0) * own.flops / max(1, known.flops)
    return replace(model, file_bytes=size, latency_ms=latency)


@dataclass(frozen=True)
class LayerWidths:
    title: str
    places: Shape
    """The shape of its output without the channels, or () if every child has dropped it."""
    whole: int
    widths: tuple[int, ...]
    """Its width in each child, which is 0 where it was dropped."""


def children(models: Sequence[Entry]) -> list[Entry]:
    """Keep the carved models that have the same parent as the last."""
    carved = [each for each in models if each.role != PARENT and each.design.carving]
    return [each for each in carved if each.design.parent_name == carved[-1].design.parent_name]


def layers(plan: dict, carved: Sequence[Entry]) -> list[LayerWidths]:
    """List the parent's layers that set a width. A depthwise one has that of the layer before."""
    graph = TypeAdapter(Graph).validate_python(plan["parents"][carved[0].design.parent_name])
    shapes = []
    for each in carved:
        nodes = graph.narrowed(each.design.widths or graph.widths).nodes
        names = (node.name for node in nodes if node.kind in ("conv", "depthwise"))
        shapes.append(dict(zip(names, (shape for _, shape in each.trial.shapes[1:]), strict=True)))
    found = []
    for node in (node for node in graph.nodes if node.kind == "conv"):
        own = [each.get(node.name, (0,)) for each in shapes]
        after = [e.title for e in graph.readers[node.name] if e.kind == "depthwise"]
        title, widths = ", ".join([node.title, *after[:1]]), tuple(each[-1] for each in own)
        found.append(LayerWidths(title, max(own, key=len)[:-1], graph.channels(node), widths))
    return found
