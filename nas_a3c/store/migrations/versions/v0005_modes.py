"""A run's state names its mode, target and device, and each mode keeps notes of its own.

A run also has caveats, a finished model its test answers, and a step what the policy made of it.
Targets other than classes leave the columns for classes empty.
Children no longer inherit weights that train on, so a run that had them goes on without, and says
so.
"""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

Json = dict[str, Any]

NO_LONGER_INHERITS = (
    "This run began with --inherit weights. Children that a resume adds start from scratch, "
    "so their first scores will tend to be lower."
)


DECISIONS = """
CREATE VIEW decisions AS
SELECT episode, depth AS step, layer AS action, probability, offered, value, reward,
    outcome, preference
FROM steps
ORDER BY episode, depth
"""


def upgrade() -> None:
    op.add_column("steps", sa.Column("offered", sa.Integer))
    for name in ("probability", "preference", "value", "outcome"):
        op.add_column("steps", sa.Column(name, sa.Float))
    op.execute(DECISIONS)
    op.add_column("run", sa.Column("caveats", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("final_models", sa.Column("answers", sa.LargeBinary))
    op.execute("ALTER TABLE mistakes RENAME COLUMN heat TO heat_map")
    op.add_column(
        "final_models", sa.Column("settled", sa.JSON, nullable=False, server_default="{}")
    )
    op.add_column("mistakes", sa.Column("sound", sa.LargeBinary))
    for name in ("truth", "answer", "doubted_in"):
        op.add_column("mistakes", sa.Column(name, sa.Text))
    _allow_nulls("final_models", "test_accuracy|test_balanced_accuracy")
    _allow_nulls("mistakes", "label|predicted|confidence")
    for run in op.get_bind().execute(sa.text("SELECT * FROM run")).mappings().all():
        old, settings, warnings = (json.loads(run[n]) for n in ("plan", "settings", "warnings"))
        if "definition" not in old:
            continue
        state = _state(old, settings, run["metric"])
        if settings["inherit"] == "weights":
            settings["inherit"], warnings = "none", [*warnings, NO_LONGER_INHERITS]
        values = {"plan": state, "settings": settings, "warnings": warnings}
        op.get_bind().execute(
            sa.text("UPDATE run SET plan = :plan, settings = :settings, warnings = :warnings"),
            {name: json.dumps(value) for name, value in values.items()},
        )


def _allow_nulls(table: str, columns: str) -> None:
    """SQLite cannot change a column, so the table is made anew. Links are checked at the end."""
    query = sa.text("SELECT sql FROM sqlite_master WHERE name = :name")
    definition = op.get_bind().execute(query, {"name": table}).scalar_one()
    op.execute("PRAGMA defer_foreign_keys = ON")
    op.execute(f"CREATE TABLE kept AS SELECT * FROM {table}")
    op.execute(f"DROP TABLE {table}")
    op.get_bind().exec_driver_sql(re.sub(rf"\b({columns})( \w+) NOT NULL", r"\1\2", definition))
    op.execute(f"INSERT INTO {table} SELECT * FROM kept")
    op.execute("DROP TABLE kept")


def _state(old: Json, settings: Json, metric: str) -> Json:
    growing, given, plan = old.get("growing", True), old.get("given"), old["plan"]
    is_solved = not given or given.split(" | ")[3].startswith("taps")
    mode = "transfer" if settings["pretrained"] and is_solved else "given" if given else "edit"
    notes: Json = {}
    if plan and growing:
        notes["grow"] = {"depth": plan["depth"]}
    elif plan and not given:
        keeps_size = plan["speed"]["compile_seconds"] > 0.05 * plan["final_seconds"]
        notes["edit"] = _some(plan, "child_cap fine") | _some(old, "incumbent")
        notes["edit"]["keeps_size"] = keeps_size
    return _some(old, "definition inputs image_side pretrained latency default given") | {
        "mode": "grow" if growing else mode,
        "target": {
            "kind": "classification",
            "options": {"width": old["classes"], "metric": metric},
        },
        "round": _round(old["round"]),
        "short_names": growing,
        "plan": plan and _plan(plan, settings["inherit"], notes),
        "saw_validation": old.get("pooled", []),
        "notes": notes,
    }


def _plan(old: Json, inherit: str, notes: Json) -> Json:
    plan = _some(old, "base cost_cap child_steps child_validation final_seconds final_steps")
    for name in ("child_recipe", "final_recipe"):
        plan[name] = _some(old[name], "batch rate shifts fixed")
    return plan | {
        "device": _some(old, "speed gpus") | {"speedup": old["final_speedup"]},
        "short_final_steps": old["short_final_steps"],
        "frozen_images": old["child_images"] if inherit == "frozen" else None,
        "fewest_children": 0 if notes.get("edit", {}).get("keeps_size") else old["depth"],
    }


def _round(old: Json) -> Json:
    kept = "seconds trials number began search_until searching short_final winner design finished"
    notes = {
        "edit": _some(old, "fruitless unseated"),
        "grow": _some(old, "finalists") | {"rungs": old.get("heats", [])},
        "transfer": _some(old, "embedded"),
    }
    return _some(old, kept) | {"stretch": old.get("part"), "notes": notes}


def _some(values: Json, names: str) -> Json:
    return {name: values[name] for name in names.split() if name in values}
