"""Importing Keras without TensorFlow's log noise, and more quickly where the process is ours.

Modules that need Keras take it from here: `from nas_a3c.frameworks import keras`. Importing this
module takes seconds, so whatever `--help`, `show` and `report` reach must not do so at its top.
"""

import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from nas_a3c.errors import importing_frameworks
from nas_a3c.quiet import STDERR, process_wide, silenced

__all__ = ["keras", "layer_defaults"]

_OPTIONAL = {"IPython", "jax", "matplotlib", "pandas", "scipy", "sklearn"}
"""Keras and TensorFlow import these wherever they are installed, for features that we never use."""


def _may_be_lean() -> bool:
    """Say whether `_OPTIONAL` may be hidden: only in our own processes, and on TensorFlow."""
    config = Path(os.environ.get("KERAS_HOME", "~/.keras"), "keras.json").expanduser()
    backend = os.environ.get("KERAS_BACKEND") or (config.is_file() and config.read_text())
    return bool(os.environ.get("NAS_A3C_OWN_PROCESS")) and (not backend or "tensorflow" in backend)


@contextmanager
def _lean() -> Iterator[None]:
    hidden = _OPTIONAL - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        for name in hidden:
            del sys.modules[name]


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with importing_frameworks(), silenced(STDERR), _lean() if _may_be_lean() else nullcontext():
    import keras

for _name in ("tensorflow", "absl"):
    logging.getLogger(_name).setLevel(logging.ERROR)


@contextmanager
def layer_defaults(policy: str) -> Iterator[None]:
    """Build layers channels last and with this dtype policy, whatever the user's Keras has."""
    users = keras.config.dtype_policy()  # Each thread has its own.
    keras.config.set_dtype_policy(policy)
    try:
        with _channels_last():
            yield
    finally:
        keras.config.set_dtype_policy(users)


@process_wide
def _channels_last() -> Iterator[None]:
    users = keras.config.image_data_format()
    keras.config.set_image_data_format("channels_last")
    yield
    keras.config.set_image_data_format(users)
