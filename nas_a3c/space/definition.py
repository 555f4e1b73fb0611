"""The TOML files that say which layers a search may use."""

import importlib
import itertools
import re
import sys
import tomllib
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.errors import InputError
from nas_a3c.layers.blocks import BUILT_IN, Block
from nas_a3c.layers.choices import NOTHING, WORD, Choice, Value, parse_choice
from nas_a3c.layers.cost import Sides

BUILT_IN_SPACES = ("conv", "dense")
MAX_CHOICES = 2_000

OPTION_TYPES: dict[Any, tuple[str, Callable[[Any], bool]]] = {
    int: ("a whole number above 0", lambda value: type(value) is int and value > 0),
    Sides: (
        'a whole number above 0, or two as in "5x1"',
        lambda value: re.fullmatch(r"[1-9]\d*(x[1-9]\d*)?", str(value)) is not None,
    ),
    float: ("a number", lambda value: type(value) in (int, float)),
    bool: ("true or false, without quotes", lambda value: value in (True, False)),
}


class LayerFamily(BaseModel):
    """A `[[layer]]` table. Its other keys are the block's options, each a value or a list."""

    model_config = ConfigDict(frozen=True, extra="allow")
    __pydantic_extra__: dict[str, Value | list[Value]]

    kind: str = Field(pattern=f"^{WORD}$")
    block: str | None = Field(None, pattern=r"^[\w.]+:\w+$")

    def layers(self) -> list[Choice]:
        options = {
            name: values if isinstance(values, list) else [values]
            for name, values in self.__pydantic_extra__.items()
        }
        return [
            Choice.of(self.kind, **dict(zip(options, values, strict=True)))
            for values in itertools.product(*options.values())
        ]


class SpaceDefinition(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    stem: Literal["whiten", "scale", "flatten"] = "whiten"
    priors: bool = False
    """Whether to offer only layers that suit their place; see `moves/growing.py`."""
    layer: tuple[LayerFamily, ...] = Field(min_length=1)
    folder: str | None = None
    """Where the modules of a user's own blocks are looked for, besides Python's path."""

    def layers(self) -> tuple[Choice, ...]:
        offered = (layer for family in self.layer for layer in family.layers())
        return tuple(dict.fromkeys([NOTHING, *offered]))

    def block(self, layer: Choice) -> Block:
        named = next((f.block for f in self.layer if f.kind == layer.kind and f.block), None)
        if not named and layer.kind not in BUILT_IN:
            raise InputError(
                f"There is no kind of layer called {layer.kind!r}. Use one of "
                f'{", ".join(BUILT_IN)}, or name a class of your own: block = "module:Class".'
            )
        kind = self._import(named) if named else BUILT_IN[layer.kind]
        try:
            return kind(**dict(layer.options))
        except (TypeError, ValueError) as error:
            raise InputError(f"The layer {layer} is not valid: {error}.") from error

    def _import(self, name: str) -> type[Block]:
        if self.folder and self.folder not in sys.path:
            sys.path.append(self.folder)
        module, attribute = name.split(":")
        try:
            kind = getattr(importlib.import_module(module), attribute)
        except (ImportError, AttributeError, SyntaxError) as error:
            raise InputError(f"The block {name} cannot be imported: {error}.") from error
        if not (hasattr(kind, "cost") and hasattr(kind, "build")):
            raise InputError(f"The block {name} needs two methods, cost and build.")
        return kind


def read_definition(name: str) -> SpaceDefinition:
    """Read a built-in space by its name, or a user's by its path."""
    if name in BUILT_IN_SPACES:
        text = resources.files("nas_a3c.space").joinpath(f"{name}.toml").read_text("utf-8")
        return SpaceDefinition.model_validate(tomllib.loads(text))
    path = Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"--space takes conv, dense or a TOML file, and {name} is none of these.")
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
        content["folder"] = str(path.resolve().parent)
        definition = SpaceDefinition.model_validate(content)
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} cannot be read as TOML: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from error
    _check(definition, path)
    return definition


def _check(definition: SpaceDefinition, path: Path) -> None:
    for family in definition.layer:
        if family.kind in BACKBONES:
            raise InputError(f"{path}: {family.kind} is a backbone, not a layer. Use --pretrained.")
        if not family.layers():
            raise InputError(f"{path}: an option of {family.kind} has an empty list of values.")
    layers = definition.layers()[1:]
    if not 0 < len(layers) <= MAX_CHOICES:
        raise InputError(f"{path} offers {len(layers):,} layers; give from 1 to {MAX_CHOICES:,}.")
    for layer in layers:
        if parse_choice(str(layer)) != layer:
            raise InputError(f"{path}: in {layer}, write numbers and booleans without quotes.")
        if type(block := definition.block(layer)) in BUILT_IN.values():
            for option, kind in get_type_hints(type(block)).items():
                wanted, holds = OPTION_TYPES[kind]
                if not holds(getattr(block, option)):
                    raise InputError(f"{path}: in {layer}, {option} must be {wanted}.")
