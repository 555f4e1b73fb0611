"""No search, for `train`. The design keeps its size, and its first score measures augmentation."""

from contextlib import suppress

from nas_a3c.errors import InputError, NasError, SearchOver
from nas_a3c.export.limits import holds_when_measured
from nas_a3c.layers.choices import Choice
from nas_a3c.modes import afresh
from nas_a3c.modes.children import Children
from nas_a3c.modes.edit.plan import for_children
from nas_a3c.records import Evaluation, Origin, ranked
from nas_a3c.run.mode import Asked, Mode
from nas_a3c.run.planning import Brief
from nas_a3c.run.state import Plan
from nas_a3c.space.network import Network


class Given(Mode):
    @staticmethod
    def suits(asked: Asked) -> bool:
        return asked.given is not None

    @staticmethod
    def plan(brief: Brief) -> tuple[Plan, None]:
        network, plan = brief.task.named(brief.state.given or ""), brief.plan(bool(brief.backbones))
        batch = plan.child_recipe.batch
        return for_children(brief, plan, brief.device.speed.step(network.cost, batch) / batch), None

    def search(self) -> None:
        if not holds_when_measured(self._session.settings, self._session.card, self._network):
            raise InputError("Measured on this machine, the design is over a limit. Narrow it.")
        plain = self._task.network(self._network.design.but(augment=Choice("augment")))
        with suppress(SearchOver):
            first, _ = Children(self._training).evaluate(plain, Origin(None, "given"))
            if first.status != "done":
                raise NasError(f"The design could not be trained. {first.error}")

    def choose_winner(self) -> Evaluation:
        first, *_ = ranked(self._store.evaluations("score"))
        return afresh.settle(self._session, self._training, first, lambda _: self._network)

    @property
    def _network(self) -> Network:
        return self._task.named(self._journal.state.given or "")
