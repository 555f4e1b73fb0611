"""A parent shows its score on the leaderboard. It ranks last, unless it is the answer."""

from alembic import op

revision = "0007"
down_revision = "0006"

STANDING = """
CREATE VIEW standing AS
SELECT t.id AS trial,
    CASE WHEN t.id = (SELECT trial FROM latest_model)
    THEN (SELECT evaluation FROM latest_model) ELSE (
        SELECT id FROM evaluations
        WHERE trial = t.id AND status = 'done'
        ORDER BY purpose = 'control', rung DESC, id DESC LIMIT 1
    ) END AS evaluation
FROM trials t WHERE t.status != 'dropped'
"""

LEADERBOARD = """
CREATE VIEW leaderboard AS
WITH ranked AS (
    SELECT s.trial, e.id AS evaluation, row_number() OVER (
        ORDER BY s.trial IS (SELECT trial FROM latest_model) DESC,
            e.score IS NULL, e.purpose IS 'control', e.rung DESC, e.score DESC, s.trial
    ) AS rank
    FROM standing s LEFT JOIN evaluations e ON e.id = s.evaluation
)
SELECT r.rank,
    r.rank = 1 AND e.score IS NOT NULL
        AND (e.purpose != 'control' OR r.trial IS (SELECT trial FROM latest_model)) AS is_best,
    r.trial,
    (SELECT id FROM trials WHERE architecture = t.parent_architecture AND status != 'dropped')
        AS parent,
    t.architecture, t.status,
    (SELECT metric FROM run) AS metric,
    e.score, e.val_accuracy, e.val_balanced_accuracy,
    (SELECT test_accuracy FROM latest_model WHERE r.rank = 1) AS test_accuracy,
    (SELECT test_balanced_accuracy FROM latest_model WHERE r.rank = 1) AS test_balanced_accuracy,
    e.purpose, e.rung, e.images_seen, t.params, t.flops,
    e.building_seconds + e.training_seconds + e.validating_seconds AS seconds,
    e.finished_at, t.design, t.change
FROM ranked r
CROSS JOIN trials t ON t.id = r.trial
LEFT JOIN evaluations e ON e.id = r.evaluation
"""


def upgrade() -> None:
    for view in ("leaderboard", "standing"):
        op.execute(f"DROP VIEW {view}")
    op.execute(STANDING)
    op.execute(LEADERBOARD)
