"""Each mode keeps its own fields in its notes, and every run of `train` has the mode "given".

A design that has been scored again, by a later version of the training, shows its latest score.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

from nas_a3c.store.migrations.versions.v0001_first_schema import VIEWS

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    (first_scores,) = (view for view in VIEWS.split(";") if "VIEW first_scores" in view)
    op.execute("DROP VIEW first_scores")
    op.execute(first_scores.replace("id < e.id", "id > e.id"))
    for (stored,) in op.get_bind().execute(sa.text("SELECT plan FROM run")).all():
        if "mode" in (state := json.loads(stored)):
            update = sa.text("UPDATE run SET plan = :plan")
            op.get_bind().execute(update, {"plan": json.dumps(_moved(state))})


def _moved(state: dict[str, Any]) -> dict[str, Any]:
    notes = state["notes"]
    notes["solved"] = {"worths": state.pop("worths", {})}
    if state.get("given"):
        state["mode"] = "given"
    if plan := state["plan"]:
        own = notes.get("edit") or notes.get("branch") or {}
        plan["child_cap"] = own.pop("child_cap", 0.0)
        if "edit" in notes:
            notes["edit"], notes["trained"] = {"incumbent": own.pop("incumbent", None)}, own
        notes.get("grow", {})["frozen_images"] = plan.pop("frozen_images", None)
    return state
