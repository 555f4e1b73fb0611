import pytest

from nas_a3c import text


@pytest.mark.parametrize(
    ("number", "expected"), [(0, "0"), (950, "950"), (12_345, "12.3k"), (999_999, "1M")]
)
def test_large_numbers_keep_three_digits(number, expected):
    assert text.compact(number) == expected


@pytest.mark.parametrize(
    ("seconds", "expected"), [(1.23, "1.2 s"), (59.99, "1 min 0 s"), (7380, "2 h 3 min")]
)
def test_durations_use_the_units_that_suit_them(seconds, expected):
    assert text.duration(seconds) == expected


def test_only_what_cannot_be_printed_is_escaped():
    assert text.printable("猫 é\x1b[2J\n\udcff") == "猫 é\\x1b[2J\\n\\udcff"


def test_a_brief_architecture_keeps_values_and_the_names_of_flags_that_are_set():
    full = "conv(kernel=3, pool=true, width=64) > a(b=false, c=0.1, d=false) > e(f=false) > pool"
    assert text.brief(full) == "conv(3,pool,64) > a(0.1) > e > pool"
