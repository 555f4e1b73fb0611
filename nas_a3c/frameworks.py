"""Importing Keras without TensorFlow's log noise.

Modules that need Keras take it from here: `from nas_a3c.frameworks import keras`. Importing this
module takes seconds, so whatever `--help`, `show` and `report` reach must not do so at its top.
"""

import logging
import os
from collections.abc import Iterator

from nas_a3c.quiet import STDERR, process_wide, silenced

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with silenced(STDERR):
    import keras

for _name in ("tensorflow", "absl"):
    logging.getLogger(_name).setLevel(logging.ERROR)

__all__ = ["channels_last", "keras"]


@process_wide
def channels_last() -> Iterator[None]:
    """Layers made meanwhile keep this order, whatever a user's keras.json says for their own."""
    users = keras.config.image_data_format()
    keras.config.set_image_data_format("channels_last")
    yield
    keras.config.set_image_data_format(users)
