"""Choices, architectures and their one-line form."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from nas_a3c.errors import InputError

Value = bool | int | float | str

WORD = r"[A-Za-z_][A-Za-z0-9_]*"
_CHOICE = re.compile(rf"({WORD}(?:-{WORD})*)(?:\((.*)\))?")
_OPTION = re.compile(rf"({WORD})\s*=\s*([\w.+-]+)")
EMPTY = "empty"


@dataclass(frozen=True)
class Choice:
    """A kind and its options: a layer such as `conv(width=64)`, any other part, or an edit."""

    kind: str
    options: tuple[tuple[str, Value], ...] = ()

    @classmethod
    def of(cls, kind: str, /, **options: Value) -> "Choice":
        return cls(kind, tuple(sorted(options.items())))

    def __getitem__(self, option: str) -> Value:
        return dict(self.options)[option]

    def get(self, option: str, default: Value = 0) -> Value:
        return dict(self.options).get(option, default)

    def but(self, **changes: Value) -> "Choice":
        return Choice.of(self.kind, **dict(self.options) | changes)

    def without(self, *options: str) -> "Choice":
        return Choice(self.kind, tuple(each for each in self.options if each[0] not in options))

    def __str__(self) -> str:
        options = ", ".join(f"{name}={_format_value(value)}" for name, value in self.options)
        return f"{self.kind}({options})" if options else self.kind


NOTHING = Choice("nothing")
"""This choice uses up a step and leaves the network as it is."""

Decisions = tuple[Choice, ...]
"""An episode's choices so far, one a step, `NOTHING` included."""

Architecture = tuple[Choice, ...]
"""A network's layers between stem and head. Never holds `NOTHING`."""


def architecture_of(decisions: Iterable[Choice]) -> Architecture:
    return tuple(layer for layer in decisions if layer != NOTHING)


def format_architecture(layers: Iterable[Choice]) -> str:
    return " > ".join(map(str, layers)) or EMPTY


def parse_architecture(text: str) -> Architecture:
    if text.strip() == EMPTY:
        return ()
    return tuple(parse_choice(part) for part in text.split(">"))


def parse_choice(text: str) -> Choice:
    whole = _CHOICE.fullmatch(text.strip())
    pieces = whole[2].split(",") if whole and whole[2] else []
    options = [found for piece in pieces if (found := _OPTION.fullmatch(piece.strip()))]
    if not whole or len(options) != len(pieces):
        raise InputError(
            f"{text.strip()!r} is not a layer. One looks like conv(kernel=3, width=64)."
        )
    if len({option[1] for option in options}) < len(options):
        raise InputError(f"{text.strip()!r} gives an option twice.")
    return Choice.of(whole[1], **{option[1]: _parse_value(option[2]) for option in options})


def _format_value(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _parse_value(text: str) -> Value:
    if text in ("true", "false"):
        return text == "true"
    if not re.fullmatch(WORD, text):  # A word stays one, though float() would read "inf".
        for number in (int, float):
            with suppress(ValueError):
                return number(text)
    return text
