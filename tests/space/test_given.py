from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nas_a3c import InputError
from nas_a3c.space.given import GivenDesign
from tests.networks import task

TASK = replace(task(), short_names=False)
WHOLE = "picture(size=8x8) | whiten(stride=1) | conv(width=8) > res | pooled | augment(flip=true)"


def read(text):
    return GivenDesign(text, TASK.definition).network(TASK)


@pytest.mark.parametrize(
    "text",
    [WHOLE, "picture(size=28x28) | dinov2(stages=2) | empty | taps(centres=9) | augment"],
)
def test_a_design_reads_back(text):
    assert read(text.replace(" |", "\n   |")).name == text


@pytest.mark.parametrize("text", ["empty", "conv(width=8) > pool", "resnet18(stages=2) > res"])
def test_a_grown_networks_name_gets_the_usual_ends(text):
    assert read(text).design == task().named(text).design


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("conv(width=8)", "cnov(width=8)", "no layer called 'cnov'. Did you mean 'conv'"),
        ("conv(width=8)", "conv(widht=8)", "no option 'widht'. Did you mean 'width'"),
        ("conv(width=8)", "conv(width=0)", "width must be a whole number above 0"),
        ("conv(width=8)", "conv(width=8", "not a layer"),
        ("conv(width=8)", "conv(width=8, width=9)", "twice"),
        ("conv(width=8)", "conv", "width"),
        ("whiten(stride=1)", "whiten", "needs stride"),
        ("whiten(stride=1)", "whiten(stride=9)", "does not fit there"),
        ("whiten(stride=1)", "resnet18(stages=9)", "must be 2 or 3 or 4"),
        ("pooled", "pooled(keep=all)", "rows or columns"),
        ("pooled", "taps", "follows a backbone"),
        ("augment(flip=true)", "augment(flip=yes)", "true or false"),
    ],
)
def test_a_mistake_is_pointed_at(old, new, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(WHOLE.replace(old, new))
    *_, line, marks = str(refusal.value).split("\n")
    assert line[marks.index("^") : len(marks)] == new


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.integers(0, len(WHOLE)), st.integers(0, 9), st.text("|>(),=.-x019 ae", max_size=3))
def test_any_typing_error_is_refused_or_makes_a_design(start, length, typed):
    with suppress(InputError):
        network = read(WHOLE[:start] + typed + WHOLE[start + length :])
        assert read(network.name).cost == network.cost
