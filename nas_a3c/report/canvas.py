"""The look that all plots share, and their way into a page."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from PIL import Image

BLUE, ORANGE, GREEN = "#2563c9", "#d9730d", "#12805c"
PALE_BLUE = "#8fb0e8"
INK, MUTED, GREY = "#1c2430", "#566173", "#9aa5b4"

MOST_VECTOR_POINTS = 1000
"""More points than this are drawn as pixels, which keeps the page small and quick."""

_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#c5ccd6",
    "axes.grid": True,
    "axes.labelcolor": MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9.5,
    "grid.color": "#edf0f4",
    "legend.edgecolor": "none",
    "legend.fontsize": 9,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.4,
    "svg.fonttype": "none",  # The browser draws the text, so a name in any script is legible.
    "svg.hashsalt": "nas-a3c",
    "text.color": INK,
    "text.parse_math": False,  # A class may be named "$5 or $10".
    "xtick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.color": MUTED,
    "ytick.major.size": 0,
}
_MARGINS = {"left": 0.68, "bottom": 0.5, "right": 0.15, "top": 0.12}
"""The margins in inches. They are fixed, as working them out takes as long as drawing."""

Arguments = ParamSpec("Arguments")


def plot(
    width: float = 4.6, height: float = 3.0, *, fit_labels: bool = False
) -> Callable[[Callable[Concatenate[Axes, Arguments], None]], Callable[Arguments, str]]:
    """Turn a function that draws on axes into one that returns the picture as a `data:` URL."""

    def decorate(draw: Callable[Concatenate[Axes, Arguments], None]) -> Callable[Arguments, str]:
        @wraps(draw)
        def picture(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> str:
            with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
                axes = _axes(figure := Figure((width, height)))
                draw(axes, *arguments, **keywords)
                svg = io.BytesIO()
                figure.savefig(
                    svg,
                    format="svg",
                    dpi=160,
                    bbox_inches="tight" if fit_labels else None,
                    metadata={"Creator": None, "Date": None},
                )
            return data_url(svg.getvalue(), "image/svg+xml")

        return picture

    return decorate


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def picture_url(png: bytes) -> str:
    """A photo takes a fifth of the room as a JPEG."""
    if len(png) < 20_000:
        return data_url(png, "image/png")
    Image.open(io.BytesIO(png)).save(jpeg := io.BytesIO(), "JPEG", quality=88)
    return data_url(jpeg.getvalue(), "image/jpeg")


def dots(axes: Axes, x: Any, y: Any, *, color: str = GREY, label: str | None = None) -> None:
    many = len(x) > MOST_VECTOR_POINTS
    size, alpha = (2.0, 0.4) if many else (4.5, 0.75)
    axes.plot(x, y, "o", ms=size, mew=0, alpha=alpha, color=color, label=label, rasterized=many)


def legend_above(axes: Axes) -> None:
    """Put the legend in a row over the plot, where it hides no point."""
    box = axes.get_position()
    axes.set_position((box.x0, box.y0, box.width, box.height - 0.06))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0, columnspacing=1)


def percent_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(100 * value, 2):zg}%"))


def time_unit(seconds: float) -> tuple[str, float]:
    """Return the name and the length of the unit that suits an axis this long."""
    if seconds > 3 * 3600:
        return "Hours", 3600.0
    return ("Minutes", 60.0) if seconds > 180 else ("Seconds", 1.0)


def _axes(figure: Figure) -> Axes:
    width, height = figure.get_size_inches()
    left, bottom = _MARGINS["left"] / width, _MARGINS["bottom"] / height
    right, top = _MARGINS["right"] / width, _MARGINS["top"] / height
    axes = figure.add_axes((left, bottom, 1 - left - right, 1 - bottom - top))
    axes.locator_params(nbins=5)
    return axes
