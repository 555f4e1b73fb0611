import pytest

from nas_a3c import InputError
from nas_a3c.run.budget import extended
from nas_a3c.run.state import Round

SECOND = {"number": 2, "began": 100}


@pytest.mark.parametrize(
    ("before", "more", "after"),
    [
        (Round(600, None), (None, None), Round(600, None)),
        (Round(600, None, search_until=150), (100, None), Round(700, None, search_until=168)),
        (Round(None, 10), (None, 5), Round(None, 15)),
        (Round(600, None, searching=False), (60, None), Round(660, None, **SECOND)),
        (Round(600, None, searching=False), (None, 5), Round(600, 13, **SECOND)),
        (Round(600, None, searching=False, finished=True), (None, 5), Round(None, 13, **SECOND)),
        (Round(None, 8, searching=False, finished=True), (60, None), Round(160, None, **SECOND)),
    ],
)
def test_more_time_and_trials_add_to_what_is_left(before, more, after):
    assert extended(before, *more, spent=100, trained=8) == after


def test_another_round_needs_the_minimum_of_time():
    with pytest.raises(InputError, match="the minimum is 60s"):
        extended(Round(600, None, searching=False, finished=True), 10, None, spent=590, trained=8)
