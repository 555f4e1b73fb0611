import zipfile

import imagecodecs
import numpy as np
import pytest
import tifffile

from nas_a3c.datasets.decode.images import Photo, UnreadableImage
from nas_a3c.datasets.trees import DiskTree, ZipTree
from tests.datasets.samples import noise

SIZE = 16, 24
COLOUR = noise(*SIZE, 3)
GREY = COLOUR[..., 0]
DEEP = COLOUR.astype(np.uint16) * 257
FIFTH = np.full(SIZE, 65_535 // 5, np.uint16)
FAINT = np.rint(COLOUR / 5 + 204)
"""The colours on a white page, when their alpha is a fifth."""


def tiff(folder, values, **options):
    tifffile.imwrite(folder / "a.tif", values, **options)
    return Photo(DiskTree(folder), "a.tif")


def file(folder, content):
    (folder / "a").write_bytes(content)
    return Photo(DiskTree(folder), "a")


@pytest.mark.parametrize("dtype", ["i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    "options",
    [{}, {"byteorder": ">", "compression": "zlib"}, {"compression": "lzw", "predictor": True}],
)
@pytest.mark.parametrize("layout", ["grey", "interleaved", "planar"])
def test_a_tiff_gives_the_values_that_were_written(tmp_path, dtype, options, layout):
    low = 0 if dtype[0] == "u" else -128
    shown = GREY if layout == "grey" else COLOUR
    values = (shown.astype(int) + low).astype(dtype)
    stored = np.moveaxis(values, 2, 0) if layout == "planar" else values
    photo = tiff(tmp_path, stored, photometric=None if layout == "grey" else "rgb", **options)
    assert photo.size() == SIZE
    np.testing.assert_array_equal(photo.deep_values(), values)
    assert (photo.pixels(SIZE, (low, low + 255)) == np.atleast_3d(shown)).all()


@pytest.mark.parametrize(
    ("stored", "options", "shown"),
    [
        (65_535 - DEEP[..., 0], {"photometric": "miniswhite"}, GREY),
        (1 - GREY / 255, {"photometric": "miniswhite"}, GREY),
        (255 - GREY, {"photometric": "miniswhite"}, GREY),
        ((GREY.astype(int) - 128).astype(np.int8), {}, GREY),
        (np.dstack([65_535 - DEEP, 4 * FIFTH]), {"photometric": "separated"}, np.rint(COLOUR / 5)),
        (np.dstack([DEEP, FIFTH]), {"extrasamples": ["unassalpha"]}, FAINT),
        (np.dstack([DEEP // 5, FIFTH]), {"extrasamples": ["assocalpha"]}, FAINT),
        (np.dstack([DEEP, FIFTH]), {"extrasamples": ["unspecified"]}, COLOUR),
        (np.dstack([DEEP[..., 0], FIFTH]), {"extrasamples": ["unassalpha"]}, FAINT[..., 0]),
        (np.rot90(DEEP), {"extratags": [("Orientation", "H", 1, 6)]}, COLOUR),
        (np.stack([DEEP, DEEP // 2]), {}, COLOUR),
        (np.moveaxis(DEEP, 2, 0)[:2], {"planarconfig": "separate", "compression": "lzw"}, GREY),
    ],
)
def test_a_tiff_looks_as_its_tags_say(tmp_path, stored, options, shown):
    photo = tiff(tmp_path, stored, **options)
    assert photo.size() == SIZE
    assert (photo.pixels(SIZE, None) == np.atleast_3d(shown)).all()


def test_a_deep_tiff_is_read_from_an_archive(tmp_path):
    tiff(tmp_path, DEEP)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "a.tif", "a.tif")
    photo = Photo(ZipTree.within(DiskTree(tmp_path), "a.zip"), "a.tif")
    np.testing.assert_array_equal(photo.deep_values(), DEEP)


@pytest.mark.parametrize("layout", ["contig", "separate"])
def test_bands_that_are_no_colours_are_refused(tmp_path, layout):
    bands = np.zeros((6, 6, 6), np.uint16)
    photo = tiff(tmp_path, bands, photometric="minisblack", planarconfig=layout)
    with pytest.raises(UnreadableImage, match=r"6 bands.*\.npz"):
        photo.pixels(SIZE, None)


def test_a_truncated_tiff_is_refused(tmp_path):
    tiff(tmp_path, DEEP, compression="lzw")
    photo = file(tmp_path, (tmp_path / "a.tif").read_bytes()[:-500])
    with pytest.raises(UnreadableImage, match="truncated"):
        photo.pixels(SIZE, None)


def test_a_grey_png_with_alpha_keeps_its_low_byte(tmp_path):
    photo = file(tmp_path, imagecodecs.png_encode(np.dstack([GREY, FIFTH])))
    np.testing.assert_array_equal(photo.deep_values(), GREY)
    np.testing.assert_array_equal(photo.pixels(SIZE, (0, 255))[..., 0], FAINT[..., 0])


@pytest.mark.parametrize(("brightest", "factor"), [(65_535, 1), (13_107, 5)])
@pytest.mark.parametrize(
    ("magic", "values"), [("P2", GREY), ("P5", GREY), ("P3", COLOUR), ("P6", COLOUR)]
)
def test_a_ppm_keeps_its_low_byte(tmp_path, magic, values, brightest, factor):
    as_text = " ".join(map(str, values.flat)).encode()
    content = as_text if magic in ("P2", "P3") else values.astype(">u2").tobytes()
    photo = file(tmp_path, f"{magic}\n24 16\n{brightest}\n".encode() + content)
    np.testing.assert_array_equal(photo.deep_values(), values.astype(int) * factor)
