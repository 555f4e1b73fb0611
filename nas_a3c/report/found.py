"""What a search found, for the top of its page: the front, the widths and the rewards."""

from collections.abc import Sequence
from dataclasses import dataclass

from nas_a3c.datasets.builtin import NAMES
from nas_a3c.report import carving, controller, plots
from nas_a3c.report.summary import History
from nas_a3c.space.design import Design
from nas_a3c.store import FirstScore

LIMITS = ("max_params", "max_flops", "max_latency_ms", "max_size", "max_ram")


@dataclass(frozen=True)
class Found:
    is_first: bool
    """Whether the page opens with it, as it does where the architecture is what was wanted."""
    is_carved: bool
    is_cross_validated: bool
    """Whether the carved children's first scores are on training examples."""
    has_parent: bool
    """Whether their parent is another model than the winner."""
    children: Sequence[carving.Entry]
    layers: Sequence[carving.LayerWidths]
    front: str | None
    rewards: str | None


def found(history: History) -> Found:
    summary, info, best = history.summary, history.summary.info, history.summary.best
    is_wanted = info.dataset in NAMES or any(map(info.settings.get, LIMITS))
    is_first = is_wanted and bool(history.first_scores) and not info.plan.get("given")
    marks = [
        (each.role, FirstScore(each.number, each.score, each.trial.params, each.trial.flops, 0))
        for each in summary.models
        if each.score is not None
    ]
    if best and best.score is not None and not marks:
        marks = [(carving.WINNER, FirstScore(best.trial, best.score, best.params, best.flops, 0))]
    carved = [row for row in history.leaderboard if carving.is_carved(row.architecture)]
    children, rewards = carving.children(summary.models), controller.rewards(history.episodes)
    return Found(
        is_first,
        is_carved=bool(history.carved_scores),
        is_cross_validated=any(Design.parse(e.architecture).is_cross_validated for e in carved[:1]),
        has_parent=any(each.role == carving.PARENT for each in summary.models),
        children=children,
        layers=carving.layers(info.plan, children) if children else (),
        front=plots.found(history.rivals, marks) if is_first else None,
        rewards=plots.rewards(rewards) if is_first and rewards else None,
    )
