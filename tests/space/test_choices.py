import pytest
from hypothesis import given
from hypothesis import strategies as st

from nas_a3c import InputError
from nas_a3c.layers.choices import EMPTY, WORD, Choice, format_architecture, parse_architecture

words = st.from_regex(WORD, fullmatch=True).filter(lambda w: w not in ("true", "false", EMPTY))
values = st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | words
layers = st.builds(
    lambda kind, options: Choice.of(kind, **options),
    words,
    st.dictionaries(words, values, max_size=3),
)


@given(st.lists(layers, max_size=4).map(tuple))
def test_the_one_line_form_parses_back(architecture):
    text = format_architecture(architecture)
    assert parse_architecture(text) == architecture
    assert format_architecture(parse_architecture(text)) == text


def test_order_and_spacing_of_options_do_not_matter():
    parsed = parse_architecture(" conv( width = 64,kernel=3 )>pool ")
    assert format_architecture(parsed) == "conv(kernel=3, width=64) > pool"


@pytest.mark.parametrize("text", ["", "conv(64)", "conv(width=)", "conv >", "conv(a=1"])
def test_what_is_no_layer_is_refused(text):
    with pytest.raises(InputError, match="is not a layer"):
        parse_architecture(text)
