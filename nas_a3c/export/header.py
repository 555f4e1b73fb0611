"""The `.h` format: a LiteRT file as a C array, with all that a program needs to feed and read it.

Users' text reaches the header only through `_literal`, and never in a comment.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np

from nas_a3c.export import micro
from nas_a3c.export.bands import Bands
from nas_a3c.inference.card import ModelCard
from nas_a3c.layers.front_ends import taper


def header(
    content: bytes,
    card: ModelCard,
    arena: micro.Arena,
    output: Path,
    behind: tuple[Bands, ModelCard] | None = None,
) -> str:
    """Return a header whose names begin with the output's, so that a program can hold several.

    Where the LiteRT file reads bands, `behind` gives those bands and the file's own card.
    """
    name = re.sub(r"[^a-z0-9]+", "_", output.stem.lower()).strip("_")
    name = name if name[:1].isalpha() else f"model_{name}".rstrip("_")
    bands, tensor = behind or (None, card)
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"c_float": _float, "c_string": _literal, "c_bytes": _bytes}
    template = environment.from_string(Path(__file__).with_suffix(".h.jinja").read_text("ascii"))
    return template.render(
        name=name,
        NAME=name.upper(),
        card=card,
        inputs=card.inputs,
        tensor=tensor,
        is_integer=bool(tensor.input_scale),
        output=micro.output_scale(content),
        alignment=micro.ALIGNMENT,
        arena=arena,
        operators=micro.operators(content),
        content=content,
        bands=bands,
        **(_tables(bands) if bands else {}),
    )


def _tables(bands: Bands) -> dict[str, np.ndarray]:
    """Tabulate half of the taper, which is symmetric, and enough sines to give the cosines too."""
    window = bands.window
    return {
        "taper": taper(window)[: window // 2] / np.sqrt(window),
        "sines": np.sin(2 * np.pi * np.arange(3 * window // 4) / window),
        "shares": bands.shares.T[bands.shares.T > 0],
    }


def content_of(text: str) -> bytes:
    """Return the LiteRT file that a header holds."""
    return bytes.fromhex("".join(re.findall(r"0x(..),", text.rpartition("_data[] = {\n")[2])))


def _bytes(row: Sequence[int]) -> str:
    return " ".join(f"0x{byte:02x}," for byte in row)


def _float(value: float) -> str:
    return f"{np.format_float_scientific(np.float32(value), trim='0')}f"


def _literal(text: str) -> str:
    """Octal escapes end after three digits, where hexadecimal ones would swallow what follows."""
    plain = re.compile(rb"[A-Za-z0-9 _.,+-]")
    encoded = text.encode(errors="backslashreplace")
    return '"' + "".join(chr(b) if plain.match(bytes([b])) else f"\\{b:03o}" for b in encoded) + '"'
