"""What a model file says about itself, so that the file alone is enough to label a photo."""

import json
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

from nas_a3c.errors import InputError, missing_extra

CARD_VERSION = 1
CARD_NAME = "nas_a3c.json"
"""The card's name in every format: a zip member, an ONNX metadata key or a SavedModel asset."""

SAVED_MODEL_CARD = Path("assets.extra", CARD_NAME)


@dataclass(frozen=True)
class ModelCard:
    """How to feed a model and read its answer."""

    classes: tuple[str, ...]
    """In the order of the model's probabilities."""
    input_shape: tuple[int, int, int]
    """Height, width and channels."""
    resize: str
    """How a photo was brought to `input_shape`."""
    architecture: str

    def to_json(self) -> str:
        # ASCII, because a folder's name need not be valid Unicode.
        return json.dumps({"version": CARD_VERSION, **asdict(self)}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | bytes) -> "ModelCard":
        """Raises KeyError, TypeError or ValueError if the text is no card."""
        fields = json.loads(text)
        if fields["version"] > CARD_VERSION:
            raise InputError(
                "This model was written by a newer nas-a3c. Upgrade nas-a3c to use it."
            )
        height, width, channels = map(int, fields["input_shape"])
        return cls(
            classes=tuple(map(str, fields["classes"])),
            input_shape=(height, width, channels),
            resize=str(fields["resize"]),
            architecture=str(fields["architecture"]),
        )


def append_card(card: ModelCard, path: Path) -> None:
    """Add the card to a `.keras` file, which is a zip archive, or to a `.tflite` file.

    A zip archive after the model is how LiteRT itself attaches label files.
    """
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(zipfile.ZipInfo(CARD_NAME), card.to_json())


def read_card(path: Path) -> ModelCard:
    """The card in a `.keras`, `.onnx` or `.tflite` file or a SavedModel folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a model file, such as a run's best.keras.")
    try:
        return ModelCard.from_json(_card_text(path))
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is damaged, or is not a model written by nas-a3c: it holds no class names. "
            "Write it again with: nas-a3c export"
        ) from error


def _card_text(path: Path) -> str | bytes:
    if path.is_dir():
        return (path / SAVED_MODEL_CARD).read_bytes()
    if path.suffix.lower() == ".onnx":
        return _onnx_metadata(path)[CARD_NAME]
    with zipfile.ZipFile(path) as archive:
        return archive.read(CARD_NAME)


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
