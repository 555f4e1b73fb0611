"""The errors that reach the user. Each message names the cause and, where there is one, the fix."""

import importlib.util
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata


class NasError(Exception):
    """Work could not go on. The command prints the message and exits with status 1."""


class InputError(NasError, ValueError):
    """An option, path or file cannot be used. The command exits with status 2."""


class SearchOver(Exception):  # noqa: N818
    """Ends all episodes: the budget is spent, or they must begin again from a new incumbent."""


def missing_extra(feature: str, extra: str) -> InputError:
    command = f'pip install ".[{extra}]"'
    return InputError(f"{feature} needs the '{extra}' extra. In the nas-a3c folder, run: {command}")


def require_extra(feature: str, module: str, extra: str) -> None:
    if not importlib.util.find_spec(module):
        raise missing_extra(feature, extra)


@contextmanager
def importing_frameworks() -> Iterator[None]:
    """Turn a failed import into two lines: the versions with the cause, and the fix."""
    try:
        yield
    except Exception as error:
        names = "keras", "tensorflow", "jax", "numpy"
        versions = [f"{n} {each.version}" for n in names for each in metadata.distributions(name=n)]
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise InputError(
            f"Keras or its backend cannot be imported with Python {platform.python_version()}, "
            f"{', '.join(versions)}: {cause}\n"
            "In the nas-a3c folder, run: pip install --force-reinstall . (If KERAS_BACKEND or "
            "keras.json names another backend than tensorflow, install that too.)"
        ) from error
