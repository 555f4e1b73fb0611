"""Each mode keeps its own fields in its notes, and every run of `train` has the mode "given".

A design that has been scored again by another training, as after an upgrade, shows that score.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

# Most trials have one score, which the index alone shows. The + keeps SQLite on that index.
FIRST_SCORES = """
CREATE VIEW first_scores AS
SELECT e.trial, t.architecture, e.score, e.val_accuracy, t.params, t.flops, e.elapsed
FROM evaluations e CROSS JOIN trials t ON t.id = e.trial
WHERE e.status = 'done' AND e.purpose = 'score' AND e.score IS NOT NULL AND (
    NOT EXISTS (
        SELECT 1 FROM evaluations
        WHERE trial = e.trial AND status = 'done' AND purpose = 'score' AND id != e.id
    ) OR e.id = (
        SELECT min(id) FROM evaluations
        WHERE trial = e.trial AND status = 'done' AND purpose = 'score' AND +spec IS (
            SELECT spec FROM evaluations
            WHERE trial = e.trial AND status = 'done' AND purpose = 'score' ORDER BY id DESC LIMIT 1
        )
    )
)
"""


def upgrade() -> None:
    op.execute("DROP VIEW first_scores")
    op.execute(FIRST_SCORES)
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
