from nas_a3c.records import Int8
from nas_a3c.report import wording
from nas_a3c.targets.scores import Scores


def test_int8_is_given_in_the_measures_of_the_test_line_though_the_run_ranks_by_another():
    uneven = Scores.of({(0, 0): 90, (1, 0): 5, (1, 1): 5}, "ab").figures()
    small = Int8(1, 1, True, 0.9, 0.0, 0.94, {"accuracy": 0.94, "balanced_accuracy": 0.7})
    said = wording.int8(small, "accuracy", uneven)
    assert said.startswith("70.0% test balanced accuracy and 94.0% test accuracy, in")
