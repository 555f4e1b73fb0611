import random

from nas_a3c.report.measures import LayerGain, front, layer_gains
from nas_a3c.store import FirstScore


def test_the_front_is_what_nothing_as_cheap_beats():
    chance = random.Random(0)
    sizes = [chance.randrange(20) for _ in range(80)]  # Few sizes and scores, so many ties.
    scores = [FirstScore(n, size + chance.randrange(9), size, 0, 0) for n, size in enumerate(sizes)]
    points = {(first.params, first.score) for first in scores}
    unbeaten = [
        point
        for point in sorted(points)
        if not any(other[0] <= point[0] and other[1] >= point[1] for other in points - {point})
    ]
    assert [(first.params, first.score) for first in front(scores, "params")] == unbeaten


def test_a_layers_gain_needs_the_scores_with_and_without_it():
    scores = {"empty": 0.25, "a": 0.75, "a > b > c": 0.5}
    assert layer_gains("empty", scores) == []
    assert layer_gains("a > b > c", scores) == [
        LayerGain("a", 0.75, 0.5),
        LayerGain("b", None, None),
        LayerGain("c", 0.5, None),
    ]
