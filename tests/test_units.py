import pytest
from hypothesis import given
from hypothesis import strategies as st

from nas_a3c.text import format_seconds, parse_bytes, parse_count, parse_seconds


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (parse_seconds, "90s", 90),
        (parse_seconds, "10 min", 600),
        (parse_seconds, "1h30m", 5400),
        (parse_seconds, "1.5H", 5400),
        (parse_bytes, "250KB", 250_000),
        (parse_bytes, "1 GiB", 2**30),
        (parse_count, "1.5M", 1_500_000),
        (parse_count, "50_000", 50_000),
    ],
)
def test_quantities_are_read_as_people_write_them(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize("text", ["", "10", "-5m", "m", "10ms", "nan s", "1,5h"])
def test_an_unclear_duration_is_refused(text):
    with pytest.raises(ValueError, match="90s, 10m or 2h"):
        parse_seconds(text)


@given(st.integers(0, 10**7))
def test_a_formatted_duration_parses_back(seconds):
    assert parse_seconds(format_seconds(seconds)) == seconds


@given(st.text(), st.sampled_from([parse_seconds, parse_bytes, parse_count]))
def test_any_text_gives_a_quantity_or_is_named_in_the_error(text, parse):
    try:
        assert parse(text) >= 0
    except ValueError as error:
        assert "write it as" in str(error)
