"""Data as public sets and labelling tools lay it out: read rightly, or refused with the cause."""

import shutil
import zipfile
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nas_a3c.datasets.find import find
from nas_a3c.datasets.find.layout import Options
from nas_a3c.errors import InputError
from tests.datasets.samples import assert_holds, class_files, load, splits_of, write_images

BIRDS = ("owl", "wren")
EACH = 8


def lay_out(root, *patterns, **tables):
    """Empty files will do, since finding decodes nothing.

    A pattern may hold {label}, {n}, which counts from 0, and {hot}. A table is its name, its
    header, and a pattern for each run of rows.
    """

    def filled(pattern):
        for n, label in enumerate(BIRDS * (EACH // 2)):
            yield pattern.format(label=label, n=n, hot=("1,0", "0,1")[n % 2], bit=n % 2)

    files = {name: "" for pattern in patterns for name in filled(pattern)}
    for name, header, *runs in tables.values():
        files[name] = "\n".join([header, *(row for run in runs for row in filled(run))])
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def found(root, **options):
    return find(root, Options(**options))


def case(*patterns, sizes=None, cause=None, tables=(), **options):
    named = {str(at): table for at, table in enumerate(tables)}
    return patterns, named, options, sizes or cause


IN_CLASSES = "{label}/{n}.png"
READ = {
    "suffixed": case(f"Training Set/{IN_CLASSES}", f"TestSet/{IN_CLASSES}", sizes=(8, 0, 8)),
    "prefixed, doubled and wrapped": case(
        f"a/b/bird_train/bird_train/{IN_CLASSES}",
        f"a/b/bird_dev/bird_dev/{IN_CLASSES}",
        "a/b/bird_pred/bird_pred/{n}.png",
        "a/cover.png",
        sizes=(8, 8, 0),
    ),
    "evaluation after validation": case(
        *(f"{split}/{IN_CLASSES}" for split in ("training", "validation", "evaluation")),
        sizes=(8, 8, 8),
    ),
    "an images folder in each split": case(
        f"train/images/{IN_CLASSES}",
        f"val/images/{IN_CLASSES}",
        "test/images/{n}.png",
        sizes=(8, 8, 0),
    ),
    "splits inside classes": case("{label}/train/{n}.png", "{label}/test/{n}.png", sizes=(8, 0, 8)),
    "unknown test class": case(f"train/{IN_CLASSES}", "test/unknown/{n}.png", sizes=(8, 0, 0)),
    "labels in names": case(
        "train/{label}_{n}.png",
        "val/{label}_{n}.png",
        "test/{n}.png",
        label_pattern="(.+)_",
        sizes=(8, 8, 0),
    ),
    "a pattern that leaves masks out": case(
        "{label}/images/{n}.png",
        "{label}/masks/{n}.png",
        label_pattern="([^/]+)/images/",
        sizes=(8, 0, 0),
    ),
    "a table in each split": case(
        "train/images/{n}.png",
        "valid/images/{n}.png",
        tables=[(f"{s}/labels.csv", "file,owl,wren", "{n}.png,{hot}") for s in ("train", "valid")],
        sizes=(8, 8, 0),
    ),
    "a table for one split only": case(
        f"train/{IN_CLASSES}",
        "val/images/{n}.png",
        tables=[("val/notes.txt", "", "{n}.png\t{label}\t3")],
        label_column=2,
        sizes=(8, 8, 0),
    ),
    "a table over split folders": case(
        "x/train/{n}.png",
        "x/dev/{n}.png",
        "x/test/{n}.png",
        tables=[
            (
                "a.csv",
                "path,label",
                "x/train/{n}.png,{label}",
                "x/dev/{n}.png,{label}",
                "x/test/{n}.png,",
            )
        ],
        sizes=(8, 8, 0),
    ),
    "ids that restart in each split": case(
        "train/{n}.png",
        "test/{n}.png",
        tables=[(f"{s}_labels.csv", "id,label", "{n},{label}") for s in ("train", "test")],
        sizes=(8, 0, 8),
    ),
    "a test table with other columns only": case(
        "train_images/a{n}.png",
        "test_images/b{n}.png",
        tables=[
            ("train.csv", "id,age,label", "a{n},{n},{label}"),
            ("test.csv", "id,age", "b{n},{n}"),
        ],
        sizes=(8, 0, 0),
    ),
    "tables in a folder of their own": case(
        "images/a{n}.png",
        "images/b{n}.png",
        tables=[
            ("meta/train.txt", "", "a{n}.png {label}"),
            ("meta/val.txt", "", "b{n}.png {label}"),
        ],
        sizes=(8, 8, 0),
    ),
    "images in numbered parts": case(
        "skin_part_1/a{n}.png",
        "skin_part_2/b{n}.png",
        tables=[("a.csv", "image_id,dx", "a{n},{label}", "b{n},{label}")],
        sizes=(16, 0, 0),
    ),
    "splits in a column of any title": case(
        "{label}/a{n}.png",
        "{label}/b{n}.png",
        tables=[
            (
                "a.csv",
                "path,label,stage",
                "{label}/a{n}.png,{label},train",
                "{label}/b{n}.png,{label},dev",
            )
        ],
        sizes=(8, 8, 0),
    ),
    "a list without labels beside a wrapper": case(
        f"images/{IN_CLASSES}", tables=[("meta/train.txt", "", "{label}/{n}")], sizes=(8, 0, 0)
    ),
    "a folder and a column of thumbnails": case(
        "photos/{n}.png",
        "thumbs/{n}.png",
        tables=[("a.csv", "thumb,photo,label", "thumbs/{n}.png,photos/{n}.png,{label}")],
        sizes=(8, 0, 0),
    ),
    "a log beside class folders": case(
        IN_CLASSES, tables=[("training_log.csv", "epoch,loss", "{n},0.{n}")], sizes=(8, 0, 0)
    ),
    "coordinates beside a label": case(
        "i/{n}.png",
        tables=[("a.csv", "path,x,y,label", "i/{n}.png,{n},{bit},{label}")],
        sizes=(8, 0, 0),
    ),
}
REFUSED = {
    "the classes again": case(IN_CLASSES, f"copy/{IN_CLASSES}", cause="'copy' would be a class"),
    "data beside samples": case(f"data/{IN_CLASSES}", "samples/{n}.png", cause="'data' would"),
    "splits beside samples": case(
        f"v2/train/{IN_CLASSES}", f"v2/test/{IN_CLASSES}", "docs/{n}.png", cause="'v2' would"
    ),
    "folds": case(f"fold1/{IN_CLASSES}", f"fold2/{IN_CLASSES}", cause="fold1.*--label-pattern"),
    "splits joined to classes": case(
        "train_{label}/{n}.png", "test_{label}/{n}.png", cause="--label-pattern"
    ),
    "labels in names": case("train/{label}{n}.png", "test/{n}.png", cause="--label-pattern"),
    "a pattern that misses": case(IN_CLASSES, label_pattern="(x)y", cause="matches no name"),
    "masks by name": case(IN_CLASSES, "{label}/{n}_mask.png", cause="masks.*0_mask"),
    "masks of other names": case(
        "{label}/images/{n}.png", "{label}/labels/m{n}.png", cause="masks among"
    ),
    "masks as a class": case("images/{n}.png", "masks/{n}.png", cause="masks among"),
    "masks beside classes": case(IN_CLASSES, "masks/{n}.png", cause="masks among"),
    "folders against a table": case(
        "north/{n}.png",
        "south/{n}.png",
        tables=[("a.csv", "path,label", "north/{n}.png,{label}", "south/{n}.png,{label}")],
        cause="different classes.*--label-column.*--label-pattern",
    ),
    "an id of two files": case(
        "images/{n}.png",
        "images/{n}.jpg",
        tables=[("a.csv", "id,label", "{n},{label}")],
        cause="0.jpg or",
    ),
    "ids beside thumbnails": case(
        "images/a{n}.png",
        "images/t{n}.png",
        tables=[("a.csv", "id,thumbnail,label", "a{n},images/t{n}.png,{label}")],
        cause="thumbnails.*--file-column",
    ),
    "DICOM in one class": case(IN_CLASSES, "crow/x{n}.dcm", cause=r"x0\.dcm: DICOM"),
    "NIfTI": case("{label}/{n}.nii.gz", cause="NIfTI"),
    "Parquet": case("data/train-{n}.parquet", cause="Parquet"),
    "a spreadsheet": case("images/{n}.png", "labels.xlsx", cause="labels.xlsx.*save it as CSV"),
    **{
        name: case("i/{n}.png", tables=[("a.csv", *table)], cause=cause)
        for name, (*table, cause) in {
            "a row for each label": ("f,label", "i/{n}.png,a", "i/{n}.png,b", "several labels"),
            "numbered splits": ("f,label,split", "i/{n}.png,{label},{bit}", "'split' holds 0, 1"),
            "a flag for a split": ("f,label,is_valid", "i/{n}.png,{label},{bit}", "'is_valid'"),
            "y beside x": ("f,x,y,bird", "i/{n}.png,{n},{bit},{label}", "'bird'.*--label-column"),
            "one-hot or not": ("f,a,b,bird", "i/{n}.png,{hot},{label}", "--label-column"),
        }.items()
    },
}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", READ)
def test_a_convention_gives_its_classes_and_splits(tmp_path, name, zipped):
    patterns, tables, options, sizes = READ[name]
    root = lay_out(tmp_path / "set", *patterns, **tables)
    if zipped:
        shutil.make_archive(root, "zip", tmp_path, "set")
    listing = found(root.with_suffix(".zip") if zipped else root, **options)
    assert listing.classes == BIRDS
    assert tuple(Counter(listing.splits.tolist())[split] for split in range(3)) == sizes
    assert len(set(listing.names)) == len(listing.names)
    for file, label in zip(listing.names, listing.labels, strict=True):
        assert listing.pixels.tree.has(file)
        assert label == int(file[-5]) % 2


@pytest.mark.parametrize("name", REFUSED)
def test_what_could_be_misread_is_refused_with_the_cause(tmp_path, name):
    patterns, tables, options, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause):
        found(lay_out(tmp_path, *patterns, **tables), **options)


@pytest.mark.parametrize(
    "classes",
    [
        ("freight_train", "toy_train"),
        ("test_tube", "train_station", "zoo"),
        ("invalid", "valid"),
        ("train", "unknown"),
        ("face", "mask"),
        ("with_mask", "without_mask"),
        ("part1", "part2"),
    ],
)
def test_classes_may_be_named_like_splits_parts_or_masks(tmp_path, classes):
    listing = found(lay_out(tmp_path, *class_files(classes)))
    assert (listing.classes, listing.warnings, listing.splits.any()) == (classes, (), False)


def test_folders_that_every_class_shares_are_pointed_out(tmp_path):
    (warning,) = found(lay_out(tmp_path, f"day/{IN_CLASSES}", f"night/{IN_CLASSES}")).warnings
    assert "owl, wren" in warning


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (("1", "1.0", "2.00"), ("1", "2")),
        (("1.0", "2.0"), ("1.0", "2.0")),
        (("1.1", "1.10"), ("1.1", "1.10")),
        (("hot dog", "dog", "red fox", "red kite"), ("dog", "hot dog", "red fox", "red kite")),
    ],
)
def test_labels_are_merged_or_refused_only_on_evidence(tmp_path, labels, classes):
    runs = [f"i/{at}_{{n}}.png,{label}" for at, label in enumerate(labels)]
    assert found(lay_out(tmp_path, a=("a.csv", "path,label", *runs))).classes == classes


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,path,label", "#{n},i/lost{n}.png,{label}"),
        ("id,path,label", "({n}),i/lost{n}.png,{label}"),
        ("thumb,path,label", "i/{n}.png,i/lost{n}.png,{label}"),
    ],
)
def test_a_row_whose_file_is_missing_is_counted_as_missing(tmp_path, header, row):
    write_images(tmp_path, [f"i/{n}.png" for n in range(EACH)])
    with pytest.raises(InputError, match=r"lost0\.png: no such file"):
        load(lay_out(tmp_path, a=("a.csv", header, row)))


def test_a_class_of_the_test_split_alone_is_named_although_masks_lie_beside(tmp_path):
    patterns = ("train/good/{n}.png", "test/good/{n}.png", "test/bent/{n}.png")
    with pytest.raises(InputError, match="no images of 'bent'"):
        load(lay_out(tmp_path, *patterns, "ground_truth/bent/{n}_mask.png"))


def test_a_phones_format_is_named(tmp_path):
    for name in class_files():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).with_suffix(".HEIC").write_text("ftypheic")
    with pytest.raises(InputError, match="HEIC and AVIF are not read; convert"):
        load(tmp_path)


def test_altered_copies_of_a_photo_stay_in_one_split(tmp_path):
    names = [name.replace(".png", f"_jpg.rf.{copy}.png") for name in class_files() for copy in "ab"]
    write_images(tmp_path, names)
    photos = [{name.split(".rf.")[0] for name in s.names} for s in splits_of(load(tmp_path))]
    assert sum(map(len, photos)) == 10


def test_a_zip_gives_the_pixels_of_its_folder(tmp_path):
    pixels = write_images(tmp_path / "set", class_files(("cat", "猫")))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in pixels:
            archive.write(tmp_path / "set" / name, f"set/{name}")
            archive.writestr(f"__MACOSX/set/{name}", "litter")
    dataset = load(tmp_path / "a.zip")
    assert_holds(dataset, pixels, lambda name: name.split("/")[0])
    assert dataset.fingerprint == load(tmp_path / "set").fingerprint


FOLDERS = st.lists(
    st.sampled_from(
        ["train", "test", "val", "seg_train", "seg_test", "images", "masks", "owl", "wren", "x"]
    ),
    max_size=3,
)


@settings(deadline=None, derandomize=True, database=None, max_examples=150)
@given(
    folders=st.lists(FOLDERS, min_size=1, max_size=5),
    wrapper=st.sampled_from(["", "a/", "a/b/"]),
    in_classes=st.lists(st.booleans(), min_size=5, max_size=5),
    table=st.sampled_from([None, "labels.csv", "train.csv", "train/meta.csv", "test.csv"]),
    by_id=st.booleans(),
    data=st.data(),
)
def test_no_layout_loses_a_file_without_saying_so(
    tmp_path_factory, folders, wrapper, in_classes, table, by_id, data
):
    patterns = [
        "/".join([*path, *["{label}"] * in_classes[at], f"f{at}x{{n}}.png"])
        for at, path in enumerate(folders)
    ]
    listed = data.draw(st.lists(st.sampled_from(patterns), unique=True))
    cells = [each.rpartition("/")[2][:-4] if by_id else each for each in listed]
    tables = (
        {"a": (wrapper + table, "file,label", *(c + ",{label}" for c in cells))} if table else {}
    )
    patterns = [wrapper + each for each in patterns] + data.draw(
        st.sampled_from([[], ["stray.png"]])
    )
    root = lay_out(tmp_path_factory.mktemp("layout"), *patterns, **tables)
    try:
        listing = found(root)
    except InputError:
        return
    names = [*listing.names, *(each.name for each in (*listing.skipped, *listing.ignored))]
    accounted = Counter((listing.pixels.tree.path / name).resolve() for name in names)
    assert all(accounted[file.resolve()] == 1 for file in root.rglob("*.png"))
    for reason, count in Counter(each.reason for each in listing.ignored).items():
        assert any(f" {count} file" in line and reason in line for line in listing.warnings)
