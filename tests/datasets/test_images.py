import numpy as np
import pytest
from PIL import ExifTags, Image

from nas_a3c.datasets import images
from nas_a3c.datasets.images import UnreadableImage, find_images, image_size, read_image
from nas_a3c.errors import InputError
from tests.datasets.samples import noise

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
    assert image_size(path) == (32, 48)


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
    assert find_images(tmp_path) == [tmp_path / name for name in wanted]


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/a.png").touch()
    try:
        (tmp_path / "link").symlink_to(tmp_path / "real")
        (tmp_path / "real/loop").symlink_to(tmp_path)
    except OSError:
        pytest.skip("this account may not make links")
    assert find_images(tmp_path) == [tmp_path / "link/a.png", tmp_path / "real/a.png"]
