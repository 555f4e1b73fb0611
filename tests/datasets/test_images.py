import struct
import threading

import numpy as np
import pytest
from PIL import ExifTags, Image

from nas_a3c.datasets.decode import images
from nas_a3c.datasets.decode.images import Photo, UnreadableImage
from nas_a3c.datasets.trees import DiskTree, inputs_in
from nas_a3c.errors import InputError
from tests.datasets.samples import class_files, load, noise, read_image, write_images

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
QUARTERS = np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8).repeat(16, 0).repeat(24, 1)


def reread(image, path, shape, **options):
    image.save(path, **options)
    return read_image(path, shape, "stretch")


@pytest.mark.parametrize("suffix", ["png", "BMP", "gif", "tif", "WebP", "ppm"])
def test_lossless_formats_give_the_same_pixels(tmp_path, suffix):
    pixels = reread(Image.fromarray(QUARTERS), tmp_path / f"a.{suffix}", (32, 48, 3), lossless=True)
    np.testing.assert_array_equal(pixels, QUARTERS)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_jpeg_keeps_its_colours_when_reduced(tmp_path, mode):
    large = Image.fromarray(QUARTERS.repeat(8, 0).repeat(8, 1)).convert(mode)
    corners = reread(large, tmp_path / "a.jpg", (8, 12, 3))[::7, ::11]
    np.testing.assert_allclose(corners, [[RED, GREEN], [BLUE, WHITE]], atol=4)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, QUARTERS[:, ::-1]), (3, np.rot90(QUARTERS, 2)), (6, np.rot90(QUARTERS))],
)
def test_exif_orientation_is_undone(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path = tmp_path / f"a.{suffix}"
    pixels = reread(Image.fromarray(stored), path, (32, 48, 3), exif=exif, lossless=True)
    np.testing.assert_allclose(pixels[::31, ::47], QUARTERS[::31, ::47], atol=4)
    assert Photo(DiskTree(tmp_path), path.name).size() == (32, 48)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_an_uncompressed_grey_tiff_is_turned_upright(tmp_path, dtype):
    grey = noise(24, 16)
    stored = Image.fromarray(np.rot90(grey).astype(dtype) * (np.iinfo(dtype).max // 255))
    tags = {ExifTags.Base.Orientation: 6}
    pixels = reread(stored, tmp_path / "a.tif", (24, 16, 1), tiffinfo=tags)
    np.testing.assert_array_equal(pixels[..., 0], grey)


def test_odd_exif_data_costs_neither_the_photo_nor_its_orientation(tmp_path):
    orientation = struct.pack("<HHIHH", 0x112, 3, 1, 6, 0)
    resolution_as_text = struct.pack("<HHI4s", 0x11A, 2, 4, b"abc")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + orientation + resolution_as_text + bytes(4)
    stored = Image.fromarray(np.rot90(QUARTERS))
    pixels = reread(stored, tmp_path / "a.png", (32, 48, 3), exif=exif)
    np.testing.assert_array_equal(pixels, QUARTERS)


def test_a_photo_that_does_not_fit_in_memory_stops_the_loading_with_its_name(tmp_path, monkeypatch):
    def fit(*_):
        raise MemoryError

    write_images(tmp_path, class_files())
    monkeypatch.setattr(images, "fit", fit)
    with pytest.raises(InputError, match=r"Cannot read .*0\.png: too little memory"):
        load(tmp_path)


def test_a_large_photo_waits_until_it_can_be_decoded_alone(tmp_path, monkeypatch):
    write_images(tmp_path, ["a.png"])
    monkeypatch.setattr(images, "PIXELS_AT_ONCE", 10)
    reader = threading.Thread(target=read_image, args=(tmp_path / "a.png", (8, 8, 3)))
    with images._LIMIT.holding(1):
        reader.start()
        reader.join(0.1)
        assert reader.is_alive()
    reader.join()


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, suffix):
    grey = noise(8, 8)
    deep = Image.fromarray(grey.astype(np.uint16) * 257)
    np.testing.assert_array_equal(reread(deep, tmp_path / f"a.{suffix}", (8, 8, 1))[..., 0], grey)


@pytest.mark.parametrize(
    ("image", "options", "shown"),
    [
        (Image.new("RGBA", (8, 8), (255, 0, 0, 0)), {}, WHITE),
        (Image.new("RGBA", (8, 8), (255, 0, 0, 51)), {}, (255, 204, 204)),
        (Image.new("LA", (8, 8), (0, 51)), {}, (204, 204, 204)),
        (Image.new("P", (8, 8), RED), {"transparency": 0}, WHITE),
        (Image.new("I;16", (8, 8), 300), {"transparency": 300}, WHITE),
    ],
)
def test_transparency_shows_a_white_page(tmp_path, image, options, shown):
    assert (reread(image, tmp_path / "a.png", (8, 8, 3), **options) == shown).all()


def test_colour_becomes_grey_as_pillow_makes_it(tmp_path):
    image = Image.fromarray(noise(8, 8, 3))
    grey = reread(image, tmp_path / "a.png", (8, 8, 1))
    np.testing.assert_array_equal(grey[..., 0], image.convert("L"))


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda path: path.unlink(), "no such file"),
        (lambda path: path.write_bytes(b""), "empty file"),
        (lambda path: path.write_text("<html>Not found</html>"), "not a JPEG"),
        (lambda path: path.write_bytes(path.read_bytes()[:1200]), "truncated"),
    ],
)
def test_an_unreadable_file_is_named_with_the_reason(tmp_path, damage, reason):
    path = tmp_path / "a.jpg"
    Image.fromarray(noise(64, 64, 3)).save(path)
    damage(path)
    with pytest.raises(UnreadableImage, match=rf"a\.jpg.*{reason}"):
        read_image(path, (8, 8, 3), "stretch")


def test_too_many_pixels_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    with pytest.raises(UnreadableImage, match="limit of 100 pixels"):
        reread(Image.new("L", (11, 10)), tmp_path / "a.png", (8, 8, 1))


def test_an_unknown_way_of_resizing_is_refused(tmp_path):
    with pytest.raises(InputError, match="'warp'"):
        read_image(tmp_path / "a.png", (8, 8, 3), "warp")


def test_images_are_found_at_any_depth_without_junk(tmp_path):
    wanted = ["a.JPG", "b/c/d.webp", "b/e.png"]
    junk = [".DS_Store", "b/Thumbs.db", "b/._e.png", "__MACOSX/a.JPG", ".git/a.png", "notes.txt"]
    for name in junk + wanted[::-1]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert inputs_in(DiskTree(tmp_path)) == wanted


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/a.png").touch()
    try:
        (tmp_path / "link").symlink_to(tmp_path / "real")
        (tmp_path / "real/loop").symlink_to(tmp_path)
    except OSError:
        pytest.skip("this account may not make links")
    assert inputs_in(DiskTree(tmp_path)) == ["link/a.png", "real/a.png"]
