import contextlib
import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nas_a3c.datasets import DataSettings, describe
from nas_a3c.datasets.find import find
from nas_a3c.datasets.find.layout import Options
from nas_a3c.datasets.find.tables import read_tables
from nas_a3c.datasets.listing import TRAIN
from nas_a3c.datasets.trees import DiskTree
from nas_a3c.errors import InputError
from tests.datasets.samples import assert_holds, load, splits_of, write_images

LABELS = {f"img/{number}.png": ("café noir", "NA", "007")[number % 3] for number in range(24)}
NAMES = list(LABELS)


def table(header="filename,label", row="{name},{label}", names=NAMES):
    lines = [row.format(name=name, label=LABELS[name], at=NAMES.index(name)) for name in names]
    return "\n".join([header, *lines, ""])


@pytest.fixture
def pixels(tmp_path):
    return write_images(tmp_path, NAMES)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "labels.csv"


FORMS = {
    "plain": table().encode(),
    "byte-order mark": table().encode("utf-8-sig"),
    "windows-1252": table().encode("cp1252"),
    "utf-16, tabs, crlf": table().replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "semicolons": table("sep=;\nDatei;Klasse", "{name};{label}").encode(),
    "blank rows": table(row=",\n\n{name},{label}").encode(),
    "title and total": (table("Photos, May\n\nfilename,label") + "Total,24\nA footnote").encode(),
    "no header": table("").encode(),
    "extra columns": table("Class Name,n,Image_Path,note", "{label},{at},{name},ok").encode(),
    "index column": table(",photo,species", "{at},{name},{label}").encode(),
    "stray spaces": table(" file , label ", ' {name} , "{label}" ').encode(),
    "no-break space": table().replace(" ", "\u00a0", 1).encode(),
    "backslashes": table().replace("/", "\\").encode(),
    "no folder": table().replace("img/", "").encode(),
    "ids": table("id,label").replace("img/", "").replace(".png", "").encode(),
    "another machine's paths": table().replace("img/", "C:/Users/me/img/").encode(),
    "a note of two lines": table("file,label,note", '{name},{label},"a, b\nc, d, e"').encode(),
    "two files joined": (table(names=NAMES[:9]) + table(names=NAMES[9:])).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_table_gives_the_same_images_and_labels(tmp_path, pixels, form):
    (tmp_path / "labels.csv").write_bytes(FORMS[form])
    dataset = load(tmp_path / "labels.csv")
    assert (dataset.classes, dataset.skipped) == (("007", "NA", "café noir"), ())
    assert_holds(dataset, pixels, LABELS.get)


def test_an_encoding_is_named_when_it_is_not_utf_8_and_can_be_chosen(tmp_path, pixels):
    (tmp_path / "a.csv").write_bytes(table().replace("café noir", "кофе").encode("cp1251"))
    assert "Windows-1252" in load(tmp_path).warnings[0]
    dataset = load(tmp_path, encoding="cp1251")
    assert "кофе" in dataset.classes
    assert "read as cp1251" in describe(dataset)[1]
    with pytest.raises(InputError, match="Correct --encoding"):
        load(tmp_path, encoding="ascii")
    with pytest.raises(ValueError, match="not an encoding"):
        DataSettings(encoding="hex")


def test_a_folder_with_one_table_uses_it(tmp_path, pixels):
    (tmp_path / "labels.tsv").write_bytes(FORMS["utf-16, tabs, crlf"])
    assert_holds(load(tmp_path), pixels, LABELS.get)


def test_a_table_for_each_split_is_kept(tmp_path, pixels):
    parts = {"train": NAMES[:12], "val": NAMES[12:18], "test": NAMES[18:], "labels": NAMES}
    for stem, names in parts.items():
        (tmp_path / f"{stem}.csv").write_bytes(table(names=names).encode())
    dataset = load(tmp_path)
    for split, names in zip(splits_of(dataset), parts.values(), strict=False):
        assert set(split.names) == set(names)
    assert_holds(dataset, pixels, LABELS.get)


def test_a_split_column_is_kept(tmp_path, pixels):
    text = table("file,kind,split", "{name},{label},train", NAMES[:18])
    text += table("", "{name},{label},Test", NAMES[18:])
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert list(load(tmp_path / "a.csv").test.names) == NAMES[18:]


def test_a_column_groups_images(tmp_path, pixels):
    lines = [f"{name},{LABELS[name]},p{at // 3}" for at, name in enumerate(NAMES)]
    (tmp_path / "a.csv").write_bytes("\n".join(["file,kind,Patient ID", *lines]).encode())
    dataset = load(tmp_path / "a.csv", group="patient_id")
    patients = [{NAMES.index(name) // 3 for name in split.names} for split in splits_of(dataset)]
    assert sum(map(len, patients)) == 8


@pytest.mark.parametrize(
    ("header", "row", "option", "choice"),
    [
        ("file,colour,species", "{name},red,{label}", "label_column", "Species"),
        ("", "{name},{at},{label}", "label_column", 3),
        ("before,photo,label", "img/0.png,{name},{label}", "file_column", "photo"),
    ],
)
def test_an_ambiguous_table_names_the_option_that_settles_it(
    tmp_path, pixels, header, row, option, choice
):
    (tmp_path / "a.csv").write_bytes(table(header, row).encode())
    with pytest.raises(InputError, match=f"Choose one with --{option.replace('_', '-')}"):
        load(tmp_path / "a.csv")
    assert_holds(load(tmp_path / "a.csv", **{option: choice}), pixels, LABELS.get)


@pytest.mark.parametrize(
    ("row", "name", "reason"),
    [
        ("gone.png,NA", "gone.png", "no such file"),
        ("img/0.png,", "img/0.png", "no label"),
        (",NA", "a.csv, line 26", "no file name"),
    ],
)
def test_an_incomplete_row_is_skipped_and_named(tmp_path, pixels, row, name, reason):
    (tmp_path / "a.csv").write_bytes((table() + row).encode())
    dataset = load(tmp_path / "a.csv")
    assert [(image.name, image.reason) for image in dataset.skipped] == [(name, reason)]
    assert_holds(dataset, pixels, LABELS.get)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "names no image files"),
        (table("file", "{name}"), "no column of labels"),
        (table() + "img/0.png,black, no sugar", "line 26 has more cells"),
        (table() + 'img/0.png,"black\nimg/1.png,NA', "line 26: .* Close its quote"),
        (table().replace("img/", "old/"), "0.png: no such file"),
        (table("file,label,note", '{name},{label},"a'), "line 2: .* Close its quote"),
        (table().replace("img/0", '"img/0'), "line 2: .* Close its quote"),
        (table("file,label,note") + 'img/0.png,NA,"a\nimg/1.png,NA,"b"', "line 26: .* its quote"),
        (table() + 'img/0.png,"' + "a" * 200_000, "line 26: .* Close its quote"),
    ],
    ids=range(9),
)
def test_an_unusable_table_is_refused_with_the_cause(tmp_path, pixels, text, cause):
    (tmp_path / "a.csv").write_bytes(text.encode())
    with pytest.raises(InputError, match=cause):
        load(tmp_path / "a.csv")


@settings(deadline=None, derandomize=True, database=None, max_examples=60)
@given(
    labels=st.lists(
        st.text("aé7,;|\"'#(). ", min_size=1).filter(str.strip), min_size=1, max_size=6
    ),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    step=st.sampled_from([1, -1]),
)
def test_what_a_csv_writer_wrote_is_read_back(scratch, labels, delimiter, encoding, step):
    names = NAMES[: len(labels)]
    write_images(scratch.parent, names)
    text = io.StringIO()
    rows = [("file", "label"), *zip(names, labels, strict=True)]
    csv.writer(text, delimiter=delimiter).writerows(row[::step] for row in rows)
    scratch.write_bytes(text.getvalue().encode(encoding))
    entries = read_tables(DiskTree(scratch.parent), {scratch.name: TRAIN}, Options()).entries
    assert [entry[:2] for entry in entries] == [(name, label.strip()) for name, label in rows[1:]]


@settings(deadline=None, derandomize=True, database=None, max_examples=150)
@given(
    st.lists(st.sampled_from([b"a.png", b"label", b",", b";", b"\n", b"\r", b'"']) | st.binary())
)
def test_any_bytes_are_read_or_refused_but_never_crash(scratch, pieces):
    scratch.write_bytes(b"".join(pieces))
    with contextlib.suppress(InputError):
        find(scratch, DataSettings())
