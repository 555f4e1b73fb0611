import itertools
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nas_a3c.errors import InputError
from nas_a3c.searchers.tables import read_table

TABLE = """\
layer_0,layer_1,accuracy_1,accuracy_2,params
conv,8,90,92,10
conv,16,93,95,20
skip,8,80,80,1
skip,16,85.5,86.5,2
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.encode("utf-16"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", " , ").replace("\n", "\n\n"),
        TABLE.replace("layer_", "Layer ").replace("skip,8", "skip,8.0"),
    ],
)
def test_a_table_reads_alike_however_it_was_saved(read, text):
    table = read(text)
    assert [table.space.values(step) for step in range(2)] == [["conv", "skip"], [8, 16]]
    assert table.regret(table.space.architecture(["skip", 16])) == 94 - 86


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TABLE.replace("93,", ","), "row 3 has an empty accuracy_1"),
        (TABLE.replace("skip,8", ",8"), "row 4 has an empty layer_0"),
        (TABLE.replace("93", "nan"), "row 3 has 'nan' as accuracy_1"),
        (TABLE.replace(",95,20", ""), "row 3 has 3 entries, not 5"),
        (TABLE + "conv,8,1,1,1", "row 6 repeats the architecture of row 2"),
        (TABLE.replace("skip,8,80,80,1\n", ""), "the row for skip,8 is missing"),
        (TABLE.replace("layer_1", "layer_0"), "layer_0 appears twice"),
        (TABLE.replace("accuracy", "score"), "no accuracy column"),
        (TABLE.splitlines()[0], "no rows"),
        ("", "no layer column"),
    ],
)
def test_a_bad_table_gets_a_message_that_names_the_place(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_misspelt_choice_is_pointed_out(read):
    rows = [f"{a},{b},1" for a, b in itertools.product(["conv", "skip"], range(5))]
    with pytest.raises(InputError, match="Is 'cnov', in row 2, misspelt"):
        read("\n".join(["layer_0,layer_1,accuracy_1", *rows]).replace("conv", "cnov", 1))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv"):
        read_table(tmp_path / "absent.csv")


@given(st.integers(0, len(TABLE)), st.integers(0, 9), st.text(',;"\n 0189.e-x', max_size=5))
def test_a_damaged_table_is_refused_or_complete(read, start, length, inserted):
    with suppress(InputError):
        table = read(TABLE[:start] + inserted + TABLE[start + length :])
        choices = [table.space.choices(step) for step in range(table.space.depth)]
        assert set(table.rows) == set(itertools.product(*choices))
