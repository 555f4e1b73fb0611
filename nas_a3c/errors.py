"""The errors that reach the user. Each message names the cause and, where there is one, the fix."""

import importlib.util


class NasError(Exception):
    """Work could not go on. The command prints the message and exits with status 1."""


class InputError(NasError, ValueError):
    """An option, path or file cannot be used. The command exits with status 2."""


class SearchOver(Exception):  # noqa: N818
    """Ends all episodes: the budget is spent, or they must begin again from a new incumbent."""


def missing_extra(feature: str, extra: str) -> InputError:
    """The error for a feature whose optional packages are not installed."""
    command = f'pip install ".[{extra}]"'
    return InputError(f"{feature} needs the '{extra}' extra. In the nas-a3c folder, run: {command}")


def require_extra(feature: str, module: str, extra: str) -> None:
    if not importlib.util.find_spec(module):
        raise missing_extra(feature, extra)
