"""A picture's file that is cut short is refused, unless every pixel is still there."""

import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from nas_a3c.datasets.decode.images import Photo, UnreadableImage, quiet_pillow
from nas_a3c.datasets.trees import DiskTree
from tests.datasets.samples import noise

SIZE = 32, 32
COLOUR = noise(*SIZE, 3)
DEEP = COLOUR.astype(np.uint16) * 257


def by_pillow(kind, values=COLOUR, **options):
    Image.fromarray(values).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def by_tifffile(values, **options):
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


def as_text(magic, values, brightest):
    """The last value is 0, since nothing can tell that a last number has lost digits."""
    return f"{magic}\n32 32\n{brightest}\n{' '.join(map(str, values.flat[:-1]))} 0\n".encode()


FILES = {
    **{kind: by_pillow(kind) for kind in ("JPEG", "PNG", "BMP", "GIF", "WEBP", "PPM", "TIFF")},
    "progressive JPEG": by_pillow("JPEG", progressive=True),
    "lossless WebP": by_pillow("WEBP", lossless=True),
    "PBM": by_pillow("PPM", COLOUR[..., 0] > 127),
    "16-bit PNG": imagecodecs.png_encode(DEEP),
    "16-bit PGM": by_pillow("PPM", DEEP[..., 0]),
    "16-bit PPM": b"P6\n32 32\n65535\n" + DEEP.astype(">u2").tobytes(),
    "text PGM": as_text("P2", COLOUR[..., 0], 255),
    "16-bit text PPM": as_text("P3", DEEP, 65535),
    **{
        f"{values.dtype} TIFF, {compression}, {name}": by_tifffile(
            values, compression=compression, **layout
        )
        for values in (COLOUR, DEEP, np.float32(COLOUR[..., 0] / 255))
        for compression in ("none", "lzw", "zlib", "packbits")
        for name, layout in {"strips": {"rowsperstrip": 8}, "tiles": {"tile": (16, 16)}}.items()
    },
    "JPEG TIFF": by_tifffile(COLOUR, compression="jpeg"),
    "TIFF with its tags last": by_pillow("TIFF", DEEP[..., 0], compression="tiff_lzw"),
}


@pytest.mark.parametrize("kind", FILES)
def test_no_cut_gives_other_pixels(tmp_path, kind):
    def pixels(content):
        (tmp_path / "a").write_bytes(content)
        with quiet_pillow():
            return Photo(DiskTree(tmp_path), "a").pixels(SIZE, None)

    content, misread = FILES[kind], []
    whole, length = pixels(content), len(content)
    for kept in (*range(1, length, length // 40), *range(length - 16, length)):
        try:
            if not np.array_equal(pixels(content[:kept]), whole):
                misread.append(kept)
        except UnreadableImage:
            continue
    assert misread == [], f"of {length} bytes"
