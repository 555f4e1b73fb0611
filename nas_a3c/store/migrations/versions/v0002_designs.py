"""Trials hold whole designs, and evaluations have a column for the memo's key."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

from nas_a3c.store.migrations.versions.v0001_first_schema import VIEWS

revision = "0002"
down_revision = "0001"

BACKBONE = "resnet18("
CHECKPOINTS = 12
Json = dict[str, Any]


def upgrade() -> None:
    op.execute("ALTER TABLE trials ADD COLUMN design TEXT")
    op.execute("ALTER TABLE trials ADD COLUMN change TEXT")
    op.execute("ALTER TABLE evaluations ADD COLUMN spec TEXT")
    op.execute("ALTER TABLE evaluations ADD COLUMN outcomes BLOB")
    op.execute("CREATE INDEX evaluations_by_spec ON evaluations (spec)")
    (leaderboard,) = (view for view in VIEWS.split(";") if "VIEW leaderboard" in view)
    op.execute("DROP VIEW leaderboard")
    op.execute(leaderboard.replace("e.finished_at\n", "e.finished_at, t.design, t.change\n"))
    for run in _rows("SELECT * FROM run"):
        if "definition" in (state := json.loads(run["plan"])):
            _upgrade_run(run, state, json.loads(run["settings"]))


def _upgrade_run(run: Any, state: Json, settings: Json) -> None:
    shape = json.loads(run["input_shape"])
    state |= {"inputs": {"shape": shape}, "classes": len(json.loads(run["classes"]))}
    if plan := state["plan"]:
        flip = str(plan["final_recipe"]["flip"]).lower()
        shift = 0 if settings["augment"] in ("none", "flip") else round(min(shape[:2]) / 15)
        stem, stride = state["definition"]["stem"], plan.pop("stride")
        ends = (
            f"picture(size={shape[0]}x{shape[1]})",
            f"whiten(stride={stride})" if stem == "whiten" else stem,
            f"pooled | augment(flip={flip}, shift={shift})",
        )
        for recipe in (plan["child_recipe"], plan["final_recipe"]):
            del recipe["flip"]
            recipe["shifts"] = bool(recipe.pop("shift")) or settings["augment"] != "auto"
        plan["base"], plan["cost_cap"] = _design(ends, "empty"), plan.pop("allowance")
        plan["final_speedup"] = plan["final_seconds"] / (0.7 * (settings["time"] or 600))
        for trial in _rows("SELECT id, architecture FROM trials"):
            _set("trials", trial["id"], "design", _design(ends, trial["architecture"]))
        state["round"]["part"] = _last_part(state["round"], plan)
    _set("run", run["id"], "settings", json.dumps(settings | {"episode": "grow"}))
    _set("run", run["id"], "plan", json.dumps(state))


def _design(ends: tuple[str, str, str], architecture: str) -> str:
    view, stem, rest = ends
    if architecture.startswith(BACKBONE):
        stem, _, architecture = architecture.partition(" > ")
    return f"{view} | {stem} | {architecture or 'empty'} | {rest}"


def _last_part(limits: Json, plan: Json) -> Json | None:
    """The final training's last checkpoint. How far it had come was not stored, but shows in the
    share of its steps or of its time that was used."""
    parts, latest = [], limits["winner"]
    for row in _rows("SELECT * FROM evaluations WHERE purpose = 'final' AND status = 'done'"):
        if row["inherits"] == limits["winner"]:
            parts, latest = [row], row["key"]
        elif parts and row["inherits"] == latest:
            parts, latest = [*parts, row], row["key"]
    if not parts:
        return None
    steps = plan["short_final_steps" if limits["short_final"] else "final_steps"]
    share = sum(part["steps"] for part in parts) / steps
    if limits["seconds"]:
        used = sum(part["training_seconds"] + part["validating_seconds"] for part in parts)
        share = max(
            share, used / (used + max(0.0, limits["seconds"] - parts[-1]["elapsed"]) + 1e-9)
        )
    passed = CHECKPOINTS if limits["finished"] else round(share * CHECKPOINTS)
    reached = min(max(passed, 1), CHECKPOINTS) / CHECKPOINTS
    return {"inherits": latest, "amount": {"steps": 0, "start": reached, "stop": reached}}


def _rows(query: str) -> list[Any]:
    return list(op.get_bind().execute(sa.text(f"{query} ORDER BY 1")).mappings())


def _set(table: str, row: int, column: str, value: str) -> None:
    statement = sa.text(f'UPDATE {table} SET "{column}" = :value WHERE id = :row')
    op.get_bind().execute(statement, {"value": value, "row": row})
