"""What a program on a phone or a server must do to a photo before an exported model sees it."""

from textwrap import indent

from nas_a3c.inputs import InputSpec


def example(inputs: InputSpec, is_integer: bool) -> str:
    """Return Python code whose `prepare(path)` reads a photo as training did, as a batch of one."""
    height, width, channels = inputs.grid
    grey = '.convert("L")' if channels == 1 else ""
    values = "np.int8(np.int16(photo) - 128)" if is_integer else "np.float32(photo)"
    return f"""\
import numpy as np
from PIL import Image, ImageOps
def prepare(path):
    photo = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    photo = photo.resize(({width}, {height}), Image.Resampling.BILINEAR){grey}
    return {values}.reshape(1, {height}, {width}, {channels})"""


def advice(inputs: InputSpec, is_integer: bool) -> list[str]:
    height, width, _ = inputs.grid
    rule = (
        f"Stretch the whole upright picture to {width} wide and {height} high, with antialiasing. "
        "A resize that skips pixels costs accuracy."
    )
    if inputs.pixel_range:  # The example would cut such a picture's values off at 255.
        low, high = inputs.pixel_range
        return [f"Map the values {low:g} to {high:g} onto 0 to 255. {rule}"]
    return [f"{rule} In Python:", *indent(example(inputs, is_integer), "    ").splitlines()]
