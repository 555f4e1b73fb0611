"""The tables and views of `search.db`. A change here needs a revision in migrations/versions."""

from dataclasses import fields

import sqlalchemy as sa

from nas_a3c.store.records import FirstScore, LeaderboardRow

REVISION = "0007"
"""The newest revision. Named here so that opening a current file need not load Alembic."""


class Text(sa.TypeDecorator[str]):
    """Text that may hold a file name which is not valid UTF-8."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else value.encode(errors="backslashreplace").decode()


class Integer(sa.TypeDecorator[int]):
    """An integer that may be NumPy's, which sqlite3 would silently store as a blob."""

    impl = sa.Integer
    cache_ok = True

    def process_bind_param(self, value: int | None, dialect: sa.Dialect) -> int | None:
        return None if value is None else int(value)


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _link(name: str, table: str, *, primary_key: bool = False) -> sa.Column[int]:
    return sa.Column(name, sa.ForeignKey(f"{table}.id"), nullable=False, primary_key=primary_key)


def _required(kind: type[sa.types.TypeEngine], *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: type[sa.types.TypeEngine], *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind) for name in names]


metadata = sa.MetaData()

run = sa.Table(
    "run",
    metadata,
    _id(),
    *_required(Text, "created_at", "dataset", "device", "metric"),
    *_required(Text, "fingerprint", "test_fingerprint"),
    *_required(sa.JSON, "settings", "plan", "versions", "classes", "input_shape", "images"),
    *_required(sa.JSON, "skipped", "warnings", "caveats"),
)

progress = sa.Table(
    "progress",
    metadata,
    _id(),
    *_required(Integer, "memo_hits"),
    *_required(sa.Float, "seconds", "startup_seconds", "search_seconds", "final_seconds"),
    *_required(sa.Float, "trainer_seconds"),
)

images = sa.Table("images", metadata, _id(), *_required(Text, "name", "split"))

attachments = sa.Table(
    "attachments",
    metadata,
    sa.Column("name", Text, primary_key=True),
    *_required(sa.LargeBinary, "content"),
)

trials = sa.Table(
    "trials",
    metadata,
    _id(),
    *_required(Text, "status"),
    *_required(Integer, "params", "flops"),
    *_required(Text, "architecture"),
    *_optional(Text, "parent_architecture", "design", "change"),
    *_required(sa.JSON, "shapes"),
    *_optional(Integer, "int8_bytes", "ram_bytes"),
    sa.Index("trials_by_architecture", "architecture", unique=True),
    sa.Index("trials_by_status", "status"),
)

evaluations = sa.Table(
    "evaluations",
    metadata,
    _id(),
    _link("trial", "trials"),
    *_required(Text, "key", "purpose", "status", "finished_at"),
    *_optional(Text, "inherits", "error", "spec"),
    *_required(Integer, "rung", "steps", "images_seen"),
    *_optional(sa.Float, "score", "val_accuracy", "val_balanced_accuracy", "train_loss"),
    *_required(sa.Float, "elapsed", "building_seconds", "training_seconds", "validating_seconds"),
    *_optional(sa.LargeBinary, "outcomes"),  # Empty from 0005 on. Old SQLite cannot drop it.
    sa.Index("evaluations_by_key", "key"),
    sa.Index("evaluations_by_spec", "spec"),
    sa.Index("evaluations_by_trial", "trial", "status", "rung", "id", "purpose", "score"),
)

episodes = sa.Table(
    "episodes",
    metadata,
    _id(),
    *_required(Integer, "worker"),
    *_required(sa.Boolean, "greedy"),
    *_optional(sa.Float, "entropy", "policy_loss", "value_error", "deviation", "predicted"),
    *_optional(Integer, "staleness"),
    *_required(sa.Float, "controller_seconds"),
    *_required(Text, "finished_at"),
)

steps = sa.Table(
    "steps",
    metadata,
    _link("episode", "episodes", primary_key=True),
    sa.Column("depth", Integer, primary_key=True),
    *_required(Text, "layer", "architecture"),
    *_required(sa.Float, "reward"),
    *_optional(sa.Float, "score"),
    *_optional(Integer, "agent", "offered"),
    *_optional(sa.Float, "probability", "preference", "value", "outcome"),
)

final_models = sa.Table(
    "final_models",
    metadata,
    _id(),
    _link("evaluation", "evaluations"),
    *_optional(sa.Float, "test_accuracy", "test_balanced_accuracy"),
    *_required(sa.Float, "latency_ms"),
    *_required(Integer, "file_bytes"),
    *_required(sa.JSON, "curve"),
    *_required(Text, "runtime"),
    *_optional(sa.JSON, "threshold", "int8"),
    *_optional(sa.LargeBinary, "answers"),
    *_required(sa.JSON, "settled"),
)

confusions = sa.Table(
    "confusions",
    metadata,
    _link("final_model", "final_models", primary_key=True),
    *(sa.Column(name, Integer, primary_key=True) for name in ("label", "predicted")),
    *_required(Integer, "images"),
)

mistakes = sa.Table(
    "mistakes",
    metadata,
    _id(),
    _link("final_model", "final_models"),
    *_required(Text, "name"),
    *_optional(Integer, "label", "predicted"),
    *_optional(sa.Float, "confidence"),
    *_required(sa.LargeBinary, "png"),
    *_optional(sa.LargeBinary, "heat_map", "sound"),
    *_optional(Text, "truth", "answer", "doubted_in"),
)

leaderboard = sa.table(
    "leaderboard",
    *(
        sa.column(field.name, sa.Boolean if field.type is bool else None)
        for field in fields(LeaderboardRow)
    ),
)
first_scores = sa.table("first_scores", *map(sa.column, FirstScore._fields))
standing = sa.table("standing", sa.column("trial"), sa.column("evaluation"))
decisions = sa.table(
    "decisions",
    *map(sa.column, ("episode", "step", "action", "probability", "offered", "value", "reward")),
    *map(sa.column, ("outcome", "preference")),
)
