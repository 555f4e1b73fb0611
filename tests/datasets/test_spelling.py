import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nas_a3c.cli.inspect import inspect
from nas_a3c.datasets.spelling import encode_labels, loose
from nas_a3c.datasets.summary import members
from tests.datasets.samples import assert_holds, class_files, load, write_images


def write_table(folder, cells, labels):
    lines = [f"{cell},{label}" for cell, label in zip(cells, labels, strict=True)]
    (folder / "labels.csv").write_text("\n".join(["image,label", *lines]), "utf-8")
    return folder / "labels.csv"


@given(st.integers(0, 10**20), st.integers(0, 10**20), st.integers(0, 3))
def test_spellings_of_a_number_are_equal_only_if_the_numbers_are(a, b, zeros):
    assert (loose(f"{'0' * zeros}{a}.PNG") == loose(f"{b}.0.png")) == (a == b)
    assert loose(f"{'0' * zeros}{a}") == loose(f"{a}.0")


@pytest.mark.parametrize(
    ("file", "cell"),
    [
        ("images/{:03}.png", "{}"),
        ("images/{}.png", "{}.0"),
        ("images/{:04}.png", "{}.png"),
        ("images/{:03}.png", "images/{}.png"),
        ("Images/IMG_{}.PNG", "images/img_{}.png"),
        ("images/IMG_{}.png", "img_{}"),
        (unicodedata.normalize("NFD", "images/caf\u00e9{}.png"), "images/caf\u00e9{}.png"),
    ],
)
@pytest.mark.parametrize("exact", [0, 3])
def test_a_respelled_name_finds_its_file(tmp_path, file, cell, exact):
    pixels = write_images(tmp_path, [file.format(n) for n in range(12)])
    cells = [(file if n < exact and "/" in cell else cell).format(n) for n in range(12)]
    labels = dict(zip(pixels, "ab" * 6, strict=True))
    dataset = load(write_table(tmp_path, cells, labels.values()))
    if not (tmp_path / cells[-1]).exists():  # Else this file system ignores the difference.
        assert_holds(dataset, pixels, labels.get)


def test_an_exact_name_beats_a_respelled_one(tmp_path):
    ids = [f"{zero}{n}" for n in range(6) for zero in ("", "0")]
    pixels = write_images(tmp_path, [f"{each}.png" for each in ids])
    assert_holds(load(write_table(tmp_path, ids, "ab" * 6)), pixels, lambda n: "ab"[len(n) - 5])


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (("cat", "dog", "nan"), ("cat", "dog")),
        (("cat", "dog", "#N/A"), ("cat", "dog")),
        (("cat", "dog", "#REF!"), ("cat", "dog")),
        (("0", "1", "NA"), ("0", "1")),
        (("EU", "AS", "NA"), ("AS", "EU", "NA")),
        (("mild", "severe", "None"), ("None", "mild", "severe")),
    ],
)
def test_a_word_for_a_missing_label_is_no_class(tmp_path, labels, classes):
    names = write_images(tmp_path, [f"{n}.png" for n in range(12)])
    assert load(write_table(tmp_path, names, labels * 4)).classes == classes


def test_the_list_of_images_reads_back_whatever_the_classes_begin_with(tmp_path, capsys):
    write_images(tmp_path, class_files(("-1", "1", "=a")))
    dataset = load(tmp_path)
    inspect(str(tmp_path), as_list=True)
    (tmp_path / "list.csv").write_text(capsys.readouterr().out)
    again = load(tmp_path / "list.csv")
    assert list(members(again)) == list(members(dataset))


def test_a_word_in_two_letter_cases_is_one_class_and_a_letter_is_two():
    classes, numbers = encode_labels(
        ["cat", "Cat", "Cat", "CAT ", "cat.", "\uff43\uff41\uff54", "a", "A", "Co", "CO"]
    )
    assert [classes[n] for n in numbers] == ["Cat"] * 6 + ["a", "A", "Co", "CO"]
