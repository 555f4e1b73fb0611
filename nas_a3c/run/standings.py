"""A running search as its display shows it: the best so far, the front, and the episode in play."""

from collections.abc import Sequence
from dataclasses import replace

from nas_a3c import text
from nas_a3c.display import Layer, Scored, Status
from nas_a3c.layers.choices import EMPTY
from nas_a3c.records import Evaluation, Step
from nas_a3c.run.session import Session
from nas_a3c.space.design import Design
from nas_a3c.store.fronts import front

_STAGES = {"score": "first score", "promotion": "finalist", "final": "final"}
"""A later stage outranks an earlier one. A parent has none, as it may be over the limits."""


class Standings:
    def __init__(self, session: Session) -> None:
        self._session, self._read, self._episodes = session, 0, 0
        self._best: Scored | None = None
        self._rank: tuple[float, ...] = ()
        self._front: list[Scored] = []
        self.refresh()

    def refresh(self) -> list[tuple[Scored, float]]:
        """Read what is new in the store. Return each new best, with the time at which it came."""
        store, bests = self._session.store, []
        self._counts, self._episodes = store.trial_counts(), store.episode_count()
        news = store.evaluations(skip=self._read)
        self._read += len(news)
        delivered = self._session.journal.round.delivered
        for each in news:
            is_ranked = each.status == "done" and each.purpose in _STAGES
            if not (is_ranked and each.score is not None and each.architecture != EMPTY):
                continue
            scored = self._scored(each, each.score)
            rank = list(_STAGES).index(each.purpose), each.rung, each.score
            if rank > self._rank and each.elapsed <= (delivered or each.elapsed):
                self._best, self._rank = scored, rank
                bests.append((scored, each.elapsed))
            if each.purpose == "score":
                alike = [other for other in self._front if other.stage == scored.stage]
                self._front = front([*alike, scored], "flops")
        return bests

    def status(self) -> Status:
        session, counts, steps = self._session, self._counts, self._session.playing
        status = Status(
            session.clock.phase,
            session.clock.spent,
            session.journal.round.seconds,
            *(counts.trained, counts.cached, counts.failed),
            best=self._best,
            front=self._front,
        )
        if not steps:
            return status
        return replace(
            status, episode=self._episodes + 1, layers=self._layers(steps), step=len(steps)
        )

    def _scored(self, evaluation: Evaluation, score: float) -> Scored:
        store, stage = self._session.store, _STAGES[evaluation.purpose]
        trial = store.trial(number := store.trial_id(evaluation.architecture) or 0)
        design = Design.parse(trial.design) if trial.design else None
        if design and not evaluation.steps:
            stage = "untuned" if design.carving else stage
            stage += ", cross-validated" if design.is_cross_validated else ""
        return Scored(number, score, trial.params, trial.flops, stage)

    def _layers(self, steps: Sequence[Step]) -> list[Layer]:
        """List a carving's groups at their present widths, or else the decisions so far."""
        state, rewards = self._session.journal.state, [step.reward or None for step in steps]
        name = next((e.architecture for e in reversed(steps) if e.score is not None), EMPTY)
        design = Design.parse(name, state.settled_plan().base)
        if not design.widths:
            return [Layer(text.brief(e.layer), r) for e, r in zip(steps, rewards, strict=True)]
        graph = state.parents[design.parent_name]
        rewards += [None] * (graph.free - len(steps))
        return [
            Layer(graph.maker(group).title, rewards[group], width, graph.widths[group])
            for group, width in enumerate(design.widths)
        ]
