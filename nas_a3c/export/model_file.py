"""A user's own `.keras` file: checked before anything is built, and loaded in Keras's safe mode."""

import hashlib
import json
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nas_a3c.errors import InputError
from nas_a3c.export.card import read_card
from nas_a3c.export.runtimes import first_line
from nas_a3c.files import is_whole_archive
from nas_a3c.inference.card import ModelCard
from nas_a3c.quiet import quiet
from nas_a3c.text import compact

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras

MOST_WEIGHTS, MOST_LAYERS = 150_000_000, 1_500
MOST_BYTES, MOST_DESCRIPTION_BYTES = 2_000_000_000, 20_000_000
"""The unpacked file has room for that many weights, with an optimiser's two moments of each."""
_DESCRIPTION = "config.json"
_SAVE_AGAIN = 'Load it in Keras 3, and write it again with model.save("model.keras").'


@dataclass(frozen=True)
class ModelFile:
    path: Path

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @cached_property
    def card(self) -> ModelCard | None:
        """The card of a file that is just as nas-a3c wrote it."""
        with suppress(InputError):
            return read_card(self.path)
        return None

    @cached_property
    def model(self) -> "keras.Model":
        self._require_keras_alone(self._description())
        from nas_a3c.frameworks import keras, layer_defaults

        try:
            with quiet(), layer_defaults("float32"), keras.device("cpu:0"):
                model = keras.saving.load_model(self.path, compile=False, safe_mode=True)
            inputs, outputs = len(model.inputs), len(model.outputs)
        except Exception as error:  # Keras passes on the errors of any layer, and of h5py.
            raise InputError(
                f"{self.path} cannot be loaded: {first_line(error)} {_SAVE_AGAIN}"
            ) from error
        if (inputs, outputs) != (1, 1):
            raise InputError(
                f"{self.path} has {inputs} inputs and {outputs} outputs, and must have one of "
                "each. Save a keras.Model of just the input and the output that you need."
            )
        self._require_at_most(model.count_params(), MOST_WEIGHTS, "weights")
        return model

    def _description(self) -> Any:
        path = self.path
        if not path.is_file():
            raise InputError(f"{path} does not exist, or is no file. Name a .keras file.")
        if path.suffix != ".keras":
            raise InputError(f"{path} is not a .keras file. {_SAVE_AGAIN}")
        try:
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(each.file_size for each in archive.infolist())
                self._require_at_most(unpacked, MOST_BYTES, "bytes")
                size = archive.getinfo(_DESCRIPTION).file_size
                self._require_at_most(size, MOST_DESCRIPTION_BYTES, "bytes that describe layers")
                if not is_whole_archive(path):
                    raise zipfile.BadZipFile
                return json.loads(archive.read(_DESCRIPTION))
        except InputError:
            raise
        except PermissionError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error
        except (OSError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{path} is damaged, or is not a model of Keras 3. {_SAVE_AGAIN}"
            ) from error

    def _require_keras_alone(self, description: Any) -> None:
        """A child must load with Keras alone, in trainers that have none of the user's code."""
        objects = list(_objects(description))
        self._require_at_most(sum("build_config" in e for e in objects), MOST_LAYERS, "layers")
        for each in objects:
            kind, config = each["class_name"], each.get("config")
            name = config.get("name", "") if isinstance(config, dict) else config
            if kind == "Lambda":
                raise InputError(
                    f"{self.path} has a Lambda layer, {name!r}, whose code is not safe to load. "
                    "Put Keras's own layers in its place, such as Rescaling, or keras.ops."
                )
            if str(each["module"]).partition(".")[0] != "keras":
                raise InputError(
                    f"{self.path} holds a custom {kind}, {name!r}, which Keras alone cannot load. "
                    "Build the model of Keras's own layers and keras.ops, and copy the weights in."
                )

    def _require_at_most(self, count: int, most: int, noun: str) -> None:
        if count > most:
            raise InputError(
                f"{self.path} is too large: it has {compact(count)} {noun}, "
                f"and the most is {compact(most)}."
            )


def _objects(description: Any) -> Iterator[dict[str, Any]]:
    """Yield every object that loading would make. The loss and the optimiser are not loaded."""
    waiting = [description]
    while waiting:
        if isinstance(each := waiting.pop(), list):
            waiting += each
        elif isinstance(each, dict):
            if {"module", "class_name"} <= each.keys():
                yield each
            waiting += [value for key, value in each.items() if key != "compile_config"]
