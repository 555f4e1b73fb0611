"""Neural architecture search for pictures and signals, with an actor-critic controller.

The names below, `nas_a3c.optuna` and `nas_a3c.sklearn` are the public API. All else may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

from nas_a3c.errors import InputError, NasError

if TYPE_CHECKING:
    from nas_a3c.api.evaluating import evaluate
    from nas_a3c.api.run import Run, load_run
    from nas_a3c.api.searching import resume, search
    from nas_a3c.api.training import train

__all__ = ["InputError", "NasError", "Run", "evaluate", "load_run", "resume", "search", "train"]

_HOMES = {
    "Run": "run",
    "load_run": "run",
    "resume": "searching",
    "search": "searching",
    "evaluate": "evaluating",
    "train": "training",
}
_MODULES = ("optuna", "sklearn")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import nas_a3c` and `--help` are quick."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"nas_a3c.api.{_HOMES[name]}"), name)
    if name in _MODULES:
        return importlib.import_module(f"nas_a3c.{name}")
    raise AttributeError(f"module 'nas_a3c' has no attribute {name!r}")
