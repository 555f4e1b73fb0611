"""The first schema."""

from alembic import op

revision = "0001"
down_revision = None

TABLES = """
CREATE TABLE run (
    id INTEGER NOT NULL PRIMARY KEY,
    created_at TEXT NOT NULL,
    dataset TEXT NOT NULL,
    device TEXT NOT NULL,
    metric TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    test_fingerprint TEXT NOT NULL,
    settings JSON NOT NULL,
    "plan" JSON NOT NULL,
    versions JSON NOT NULL,
    classes JSON NOT NULL,
    input_shape JSON NOT NULL,
    images JSON NOT NULL,
    skipped JSON NOT NULL,
    warnings JSON NOT NULL
);
CREATE TABLE progress (
    id INTEGER NOT NULL PRIMARY KEY,
    memo_hits INTEGER NOT NULL,
    seconds FLOAT NOT NULL,
    startup_seconds FLOAT NOT NULL,
    search_seconds FLOAT NOT NULL,
    final_seconds FLOAT NOT NULL,
    trainer_seconds FLOAT NOT NULL
);
CREATE TABLE images (
    id INTEGER NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    split TEXT NOT NULL
);
CREATE TABLE attachments (
    name TEXT NOT NULL PRIMARY KEY,
    content BLOB NOT NULL
);
CREATE TABLE trials (
    id INTEGER NOT NULL PRIMARY KEY,
    status TEXT NOT NULL,
    params INTEGER NOT NULL,
    flops INTEGER NOT NULL,
    architecture TEXT NOT NULL,
    parent_architecture TEXT,
    shapes JSON NOT NULL
);
CREATE UNIQUE INDEX trials_by_architecture ON trials (architecture);
CREATE INDEX trials_by_status ON trials (status);
CREATE TABLE evaluations (
    id INTEGER NOT NULL PRIMARY KEY,
    trial INTEGER NOT NULL REFERENCES trials (id),
    "key" TEXT NOT NULL,
    inherits TEXT,
    purpose TEXT NOT NULL,
    rung INTEGER NOT NULL,
    status TEXT NOT NULL,
    steps INTEGER NOT NULL,
    images_seen INTEGER NOT NULL,
    score FLOAT,
    val_accuracy FLOAT,
    val_balanced_accuracy FLOAT,
    train_loss FLOAT,
    building_seconds FLOAT NOT NULL,
    training_seconds FLOAT NOT NULL,
    validating_seconds FLOAT NOT NULL,
    elapsed FLOAT NOT NULL,
    finished_at TEXT NOT NULL,
    error TEXT
);
CREATE INDEX evaluations_by_key ON evaluations ("key");
CREATE INDEX evaluations_by_trial ON evaluations (trial, status, rung, id, purpose, score);
CREATE TABLE episodes (
    id INTEGER NOT NULL PRIMARY KEY,
    worker INTEGER NOT NULL,
    greedy BOOLEAN NOT NULL,
    entropy FLOAT,
    policy_loss FLOAT,
    value_error FLOAT,
    staleness INTEGER,
    deviation FLOAT,
    predicted FLOAT,
    controller_seconds FLOAT NOT NULL,
    finished_at TEXT NOT NULL
);
CREATE TABLE steps (
    episode INTEGER NOT NULL REFERENCES episodes (id),
    depth INTEGER NOT NULL,
    layer TEXT NOT NULL,
    architecture TEXT NOT NULL,
    reward FLOAT NOT NULL,
    score FLOAT,
    agent INTEGER,
    PRIMARY KEY (episode, depth)
);
CREATE TABLE final_models (
    id INTEGER NOT NULL PRIMARY KEY,
    evaluation INTEGER NOT NULL REFERENCES evaluations (id),
    test_accuracy FLOAT NOT NULL,
    test_balanced_accuracy FLOAT NOT NULL,
    latency_ms FLOAT NOT NULL,
    file_bytes INTEGER NOT NULL,
    confusion JSON NOT NULL,
    curve JSON NOT NULL
);
CREATE TABLE mistakes (
    id INTEGER NOT NULL PRIMARY KEY,
    final_model INTEGER NOT NULL REFERENCES final_models (id),
    name TEXT NOT NULL,
    label INTEGER NOT NULL,
    predicted INTEGER NOT NULL,
    confidence FLOAT NOT NULL,
    png BLOB NOT NULL
)
"""

VIEWS = """
CREATE VIEW answer AS
SELECT e.trial, f.*
FROM final_models f JOIN evaluations e ON e.id = f.evaluation
ORDER BY f.id DESC LIMIT 1;

CREATE VIEW standing AS
SELECT t.id AS trial,
    CASE WHEN t.id = (SELECT trial FROM answer) THEN (SELECT evaluation FROM answer) ELSE (
        SELECT id FROM evaluations
        WHERE trial = t.id AND status = 'done' AND purpose != 'control'
        ORDER BY rung DESC, id DESC LIMIT 1
    ) END AS evaluation
FROM trials t WHERE t.status != 'dropped';

CREATE VIEW leaderboard AS
WITH ranked AS (
    SELECT s.trial, e.id AS evaluation, row_number() OVER (
        ORDER BY s.trial IS (SELECT trial FROM answer) DESC,
            e.score IS NULL, e.rung DESC, e.score DESC, s.trial
    ) AS rank
    FROM standing s LEFT JOIN evaluations e ON e.id = s.evaluation
)
SELECT r.rank,
    r.rank = 1 AND e.score IS NOT NULL AS is_best,
    r.trial,
    (SELECT id FROM trials WHERE architecture = t.parent_architecture AND status != 'dropped')
        AS parent,
    t.architecture, t.status,
    (SELECT metric FROM run) AS metric,
    e.score, e.val_accuracy, e.val_balanced_accuracy,
    (SELECT test_accuracy FROM answer WHERE r.rank = 1) AS test_accuracy,
    (SELECT test_balanced_accuracy FROM answer WHERE r.rank = 1) AS test_balanced_accuracy,
    e.purpose, e.rung, e.images_seen, t.params, t.flops,
    e.building_seconds + e.training_seconds + e.validating_seconds AS seconds,
    e.finished_at
FROM ranked r
CROSS JOIN trials t ON t.id = r.trial
LEFT JOIN evaluations e ON e.id = r.evaluation;

CREATE VIEW first_scores AS
SELECT e.trial, t.architecture, e.score, e.val_accuracy, t.params, t.flops, e.elapsed
FROM evaluations e CROSS JOIN trials t ON t.id = e.trial
WHERE e.status = 'done' AND e.purpose = 'score' AND e.score IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM evaluations
    WHERE trial = e.trial AND status = 'done' AND purpose = 'score' AND id < e.id
);

CREATE VIEW failures AS
SELECT e.trial, t.architecture, e.purpose, e.status, e.error, e.elapsed
FROM evaluations e JOIN trials t ON t.id = e.trial
WHERE e.status IN ('failed', 'fault')
"""


def upgrade() -> None:
    for statement in (*TABLES.split(";"), *VIEWS.split(";")):
        op.execute(statement)
