"""Importing Keras without TensorFlow's log noise.

Modules that need Keras take it from here: `from nas_a3c.frameworks import keras`. Importing this
module takes seconds, so whatever `--help`, `show` and `report` reach must not do so at its top.
"""

import logging
import os

from nas_a3c.quiet import STDERR, silenced

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with silenced(STDERR):
    import keras

for _name in ("tensorflow", "absl"):
    logging.getLogger(_name).setLevel(logging.ERROR)

__all__ = ["keras"]
