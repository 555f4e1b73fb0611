import pytest

from nas_a3c.report import findings
from nas_a3c.store import FirstScore
from tests.store.runs import evaluation


# On 2,500 images a score of 0.5 has a standard error of sqrt(0.25 / 2500) = 0.01.
@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([0.5] * 8 + [0.52], "still improving"),
        ([0.5] * 8 + [0.505], "no longer"),
        ([0.3] * 5 + [0.5] * 4, "no longer"),
        ([0.1, 0.5, 0.9], "Too few"),
    ],
)
def test_only_a_late_gain_beyond_the_noise_counts_as_improving(values, words):
    scores = [FirstScore(n, value, 1, 1, n) for n, value in enumerate(values)]
    assert words in findings.trend(scores, validation_images=2500).headline


def test_failures_are_grouped_by_cause_commonest_first():
    attempts = [
        evaluation("a", None, status="fault", error="killed"),
        evaluation("b", None, status="failed", error="NaN"),
        evaluation("c", None, status="failed", error="NaN"),
        evaluation("d", status="cut"),
    ]
    assert findings.failures(attempts) == [
        findings.Failure("NaN", False, ["b", "c"]),
        findings.Failure("killed", True, ["a"]),
    ]
