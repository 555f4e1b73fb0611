import json
import zipfile

import numpy as np
import pytest

from nas_a3c.errors import InputError
from nas_a3c.export.card import CARD_NAME, append_card, read_card
from nas_a3c.inference.card import CARD_VERSION, ModelCard
from nas_a3c.inputs import InputSpec

CARD = ModelCard(("2", "10", "猫", "caf\udce9"), (8, 12, 1), "stretch", "empty")


def test_a_card_reads_back_from_the_end_of_a_file_and_leaves_its_start_alone(tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(b"the model itself")
    append_card(CARD, path)
    assert read_card(path) == CARD
    assert path.read_bytes().startswith(b"the model itself")


def test_numpy_values_and_lists_make_the_same_card():
    card = ModelCard(list(np.array(CARD.classes)), np.array([8, 12, 1]), "stretch", "empty")
    assert card == CARD
    assert card.to_json() == CARD.to_json()


def test_a_card_of_plain_pictures_is_still_of_version_1():
    fields = {"classes": ["a", "b"], "input_shape": [8, 12, 1], "resize": "stretch"}
    fields |= {"version": 1, "architecture": "empty"}
    card = ModelCard.of(["a", "b"], InputSpec((8, 12, 1)), "empty")
    assert json.loads(card.to_json()) == fields
    assert ModelCard.from_fields(fields) == card


@pytest.mark.parametrize(
    "inputs",
    [
        InputSpec((8, 12, 1), pixel_range=(-3.5, 4095)),
        InputSpec((2, 50), "float32", "none", None, True, (0.5, -1), (1, 2e-7)),
    ],
)
def test_a_card_carries_all_that_is_known_of_the_inputs(inputs):
    fields = json.loads(ModelCard.of(["a", "b"], inputs, "empty").to_json())
    assert fields["version"] == 2
    assert ModelCard.from_fields(fields).inputs == inputs


def test_a_newer_card_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.keras", "w") as archive:
        archive.writestr(CARD_NAME, json.dumps({"version": CARD_VERSION + 1}))
    with pytest.raises(InputError, match="Upgrade"):
        read_card(tmp_path / "model.keras")


@pytest.mark.parametrize("suffix", [".keras", ".onnx", ".tflite", ".py"])
@pytest.mark.parametrize("content", [b"", b"\xff\x00 not a model"])
def test_a_file_without_a_card_is_named(tmp_path, suffix, content):
    path = tmp_path / f"other{suffix}"
    path.write_bytes(content)
    with pytest.raises(InputError, match=f"other{suffix} is damaged, or is not a model"):
        read_card(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.keras does not exist"):
        read_card(tmp_path / "gone.keras")
