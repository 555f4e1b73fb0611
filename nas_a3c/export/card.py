"""Where each format keeps its model card."""

import ast
import json
import os
import zipfile
from pathlib import Path
from typing import Any

from nas_a3c.errors import InputError, missing_extra
from nas_a3c.files import is_whole_archive
from nas_a3c.inference.card import ModelCard

CARD_NAME = "nas_a3c.json"
"""The card's name in every format: a zip member, an ONNX metadata key or a SavedModel asset."""

SAVED_MODEL_CARD = Path("assets.extra", CARD_NAME)
CARD_VARIABLE = "CARD"
"""The variable that holds the card in exported code."""


def append_card(card: ModelCard, path: Path) -> None:
    """Add the card to a `.keras` file, which is a zip archive, or to a `.tflite` file.

    A zip archive after the model is how LiteRT itself attaches label files.
    """
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(zipfile.ZipInfo(CARD_NAME), card.to_json())


def replace_card(card: ModelCard, path: Path) -> None:
    """Replace the card of a `.tflite` file."""
    with zipfile.ZipFile(path) as archive:
        os.truncate(path, archive.getinfo(CARD_NAME).header_offset)
    append_card(card, path)


def read_card(path: str | os.PathLike[str]) -> ModelCard:
    """Read the card of any exported file or folder, without running any of it."""
    if not (path := Path(path)).exists():
        raise InputError(f"{path} does not exist. Name a model file, such as a run's best.keras.")
    try:
        return ModelCard.from_fields(_card_fields(path))
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (OSError, KeyError, TypeError, ValueError, SyntaxError, zipfile.BadZipFile) as error:
        if _is_bare_keras(path):
            raise InputError(
                f"{path} has no model card, which names its classes: Keras leaves it out when it "
                "saves a model again. Add --card with the run's folder, or with the file that "
                "this one was made from."
            ) from error
        raise InputError(
            f"{path} is damaged, or is not a model written by nas-a3c: it holds no class names. "
            "Write it again with: nas-a3c export"
        ) from error


def _is_bare_keras(path: Path) -> bool:
    if not is_whole_archive(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "config.json" in archive.namelist() and CARD_NAME not in archive.namelist()


def _card_fields(path: Path) -> dict[str, Any]:
    if path.is_dir():
        return json.loads((path / SAVED_MODEL_CARD).read_bytes())
    if path.suffix == ".onnx":
        return json.loads(_onnx_metadata(path)[CARD_NAME])
    if path.suffix == ".py":
        return ast.literal_eval(_assignments(path)[CARD_VARIABLE])
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(CARD_NAME))


def _assignments(path: Path) -> dict[str, ast.expr]:
    statements = ast.parse(path.read_bytes()).body
    return {ast.unparse(s.targets[0]): s.value for s in statements if isinstance(s, ast.Assign)}


def _onnx_metadata(path: Path) -> dict[str, str]:
    try:
        import onnx
    except ImportError as error:
        raise missing_extra("Reading an .onnx file", "onnx") from error
    content = path.read_bytes()
    try:
        model = onnx.load_model_from_string(content)
    except Exception as error:  # protobuf's own, which onnx does not export
        raise ValueError("not an ONNX model") from error
    return {entry.key: entry.value for entry in model.metadata_props}
