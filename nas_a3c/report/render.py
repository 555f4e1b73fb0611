"""Filling the templates."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from nas_a3c import text
from nas_a3c.report import wording
from nas_a3c.report.canvas import data_url, picture_url
from nas_a3c.report.output import new_file

_FILTERS = (
    *(text.compact, text.grouped, text.duration, text.percent),
    *(text.plural, text.points, text.shape, text.figure, text.metric_name, data_url, picture_url),
)


def write_page(template: str, output: Path, **values: Any) -> None:
    page = _environment().get_template(template).render(values)
    with new_file(output) as partial:
        partial.write_text(page, encoding="utf-8")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nas_a3c.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else text.printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {function.__name__: function for function in _FILTERS}
    environment.globals |= {"command": text.command, "wording": wording}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
