"""The `.py` format: Keras code that builds a model's architecture, written from its graph.

Every value reaches the code through `repr`, so a class name can never become a statement.
"""

import inspect
import pprint
import runpy
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from nas_a3c.errors import InputError
from nas_a3c.export.card import CARD_VARIABLE
from nas_a3c.frameworks import keras
from nas_a3c.inference.card import ModelCard

_TEMPLATE = '''\
"""A model's architecture, found by nas-a3c.

`build_model()` returns it untrained. It takes the card's input (for pictures, raw pixels from 0 to
255), and returns its outputs in the order of the card's classes. Its `load_weights` reads
the same trial's `.keras` file.
"""

{imports}

{card}


{functions}


if __name__ == "__main__":
    build_model().summary()
'''

_NOT_ARCHITECTURE = ("name", "dtype", "trainable", "seed")
"""Options that are left out, so that the code trains anew whatever the search froze or seeded."""


def write_source(model: keras.Model, card: ModelCard, path: Path) -> None:
    module = _Module()
    module.add_function("build_model", model)
    fields = pprint.pformat(card.to_fields(), width=90, compact=True, sort_dicts=False)
    code = _TEMPLATE.format(
        imports="\n".join(["import keras", "from keras import layers", *sorted(module.imports)]),
        card=f"{CARD_VARIABLE} = " + fields.replace("\n", "\n" + " " * (len(CARD_VARIABLE) + 3)),
        functions="\n\n\n".join(module.functions),
    )
    path.write_text(code, encoding="utf-8")


def run_source(path: Path, original: keras.Model) -> keras.Model:
    """Run the code, and return the model that it builds with the original's weights copied in."""
    rebuilt = runpy.run_path(str(path))["build_model"]()
    rebuilt.set_weights(original.get_weights())
    return rebuilt


class _Module:
    """The functions and imports of the code, as they are written."""

    def __init__(self) -> None:
        self.functions: list[str] = []
        self.imports: set[str] = set()
        self._variables: dict[int, str] = {}
        self._blocks = 0

    def add_function(self, name: str, model: keras.Model) -> None:
        calls = _calls_in_order(model)
        self._variables |= _variable_names(model, calls)
        lines = [
            f"{self._value(tensor)} = keras.Input(shape={tuple(tensor.shape[1:])!r})"
            for tensor in model.inputs
        ]
        operations = [call.operation for call in calls]
        shared: dict[int, str] = {}
        for call in calls:
            operation = call.operation
            if operations.count(operation) > 1 and isinstance(operation, keras.Layer):
                if id(operation) not in shared:
                    shared[id(operation)] = f"shared_{len(shared) + 1}"
                    lines.append(f"{shared[id(operation)]} = {self._layer(operation)}")
                expression = self._call(shared[id(operation)], call)
            elif isinstance(operation, keras.Layer):
                expression = self._call(self._layer(operation), call)
            else:
                expression = self._operation(call)
            lines.append(f"{self._tensors(call.outputs)} = {expression}")
        lines.append(
            f"return keras.Model({self._tensors(model.inputs)}, {self._tensors(model.outputs)})"
        )
        self.functions.append("\n    ".join([f"def {name}():", *lines]))

    def _layer(self, layer: keras.Layer) -> str:
        if isinstance(layer, keras.Model) and hasattr(layer, "inputs"):
            self._blocks += 1
            name = f"build_block_{self._blocks}"
            self.add_function(name, layer)
            return f"{name}()"
        if isinstance(layer, keras.layers.Lambda):
            raise InputError(
                "A Lambda layer cannot be written as code. Use keras.ops or a Layer subclass in "
                "the block, or export to another format."
            )
        return self._construct(layer)

    def _construct(self, instance: Any) -> str:
        options = _options(type(instance), instance.get_config())
        return f"{self._class_name(type(instance))}({self._arguments((), options)})"

    def _class_name(self, cls: type) -> str:
        for home in ("layers", "initializers", "regularizers", "constraints"):
            if getattr(getattr(keras, home), cls.__name__, None) is cls:
                return f"{home if home == 'layers' else f'keras.{home}'}.{cls.__name__}"
        self.imports.add(f"from {cls.__module__} import {cls.__name__}")
        return cls.__name__

    def _operation(self, call: Any) -> str:
        """Write a call of a `keras.ops` function, which the graph holds as a class of like name."""
        cls = type(call.operation)
        options = _options(cls, call.operation.get_config())
        for name, function in vars(sys.modules[cls.__module__]).items():
            is_public = getattr(keras.ops, name, None) is function
            if is_public and name.replace("_", "") == cls.__name__.lower():
                return self._call(f"keras.ops.{name}", call, options)
        return self._call(self._construct(call.operation), call)

    def _call(self, function: str, call: Any, options: dict[str, Any] | None = None) -> str:
        # Keras fills in `mask=None` and `training=False` by itself.
        keywords = {
            name: value
            for name, value in call.arguments.kwargs.items()
            if name != "mask" and not (name == "training" and not value)
        }
        return f"{function}({self._arguments(call.arguments.args, keywords | (options or {}))})"

    def _arguments(self, values: tuple[Any, ...], keywords: dict[str, Any]) -> str:
        named = [f"{name}={self._value(value)}" for name, value in keywords.items()]
        return ", ".join([*map(self._value, values), *named])

    def _tensors(self, tensors: list[keras.KerasTensor]) -> str:
        return self._value(tensors[0] if len(tensors) == 1 else list(tensors))

    def _value(self, value: Any) -> str:
        if isinstance(value, keras.KerasTensor):
            return self._variables[id(value)]
        if isinstance(value, list):
            return f"[{', '.join(map(self._value, value))}]"
        if isinstance(value, tuple):
            return f"({', '.join(map(self._value, value))}{',' if len(value) == 1 else ''})"
        if isinstance(value, dict) and "class_name" in value:
            made = keras.saving.deserialize_keras_object(value)
            if hasattr(made, "get_config"):
                return self._construct(made)
            return f"keras.saving.deserialize_keras_object({value!r})"
        return repr(value.tolist() if hasattr(value, "tolist") else value)


def _calls_in_order(model: keras.Model) -> list[Any]:
    """List the graph's nodes, each after those that feed it.

    Keras has no public name for them, so tests/export/test_source.py pins the private ones.
    """
    calls: dict[int, Any] = {}
    inputs = {id(tensor) for tensor in model.inputs}
    pending = [(tensor, False) for tensor in reversed(model.outputs)]
    while pending:
        tensor, ready = pending.pop()
        if id(tensor) in inputs:
            continue
        operation, index, _ = tensor._keras_history
        call = operation._inbound_nodes[index]
        if ready:
            calls.setdefault(id(call), call)
        elif id(call) not in calls:
            pending.append((tensor, True))
            pending.extend((source, False) for source in reversed(call.input_tensors))
    return list(calls.values())


def _variable_names(model: keras.Model, calls: list[Any]) -> dict[int, str]:
    """Name a tensor `x` if only the next line reads it, and give any other a name of its own."""
    readers = defaultdict(set)
    for line, call in enumerate(calls):
        for tensor in call.input_tensors:
            readers[id(tensor)].add(line)
    names = {}
    branches = 0
    for line, call in enumerate(calls):
        for tensor in call.outputs:
            if len(call.outputs) == 1 and readers[id(tensor)] <= {line + 1}:
                names[id(tensor)] = "x"
            else:
                branches += 1
                names[id(tensor)] = f"branch_{branches}"
    for role, tensors in (("outputs", model.outputs), ("inputs", model.inputs)):
        for number, tensor in enumerate(tensors, start=1):
            names[id(tensor)] = role if len(tensors) == 1 else f"{role}_{number}"
    return names


def _options(cls: type, config: dict[str, Any]) -> dict[str, Any]:
    """Return the part of a configuration that the constructor would not choose by itself."""
    defaults = {name: each.default for name, each in inspect.signature(cls).parameters.items()}
    defaults["data_format"] = "channels_last"
    return {
        name: value
        for name, value in config.items()
        if name not in _NOT_ARCHITECTURE and not _is_default(value, defaults.get(name))
    }


def _is_default(value: Any, default: Any) -> bool:
    if isinstance(value, dict) and isinstance(default, str):  # "glorot_uniform" for GlorotUniform
        cls = getattr(keras.initializers, default, None)
        if cls is None or cls.__name__ != value.get("class_name"):
            return False
        return not _options(cls, value["config"])
    if isinstance(value, list | tuple):
        return tuple(value) in (default, (default,) * len(value))
    return bool(value == default) or (value == "linear" and default is None)
