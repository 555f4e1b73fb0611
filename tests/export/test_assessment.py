import numpy as np
import pytest
from PIL import Image

from nas_a3c import InputError, datasets
from nas_a3c.cli.evaluate import print_assessment
from nas_a3c.datasets.batches import labels_for
from nas_a3c.datasets.listing import hash_each
from nas_a3c.inference.assessment import assess
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import Model
from nas_a3c.inputs import InputSpec

SIGNALS = InputSpec((20,), "float32", "none", mean=(0,), deviation=(1,))
X = np.random.default_rng(0).normal(size=(40, 20)).astype(np.float32)
SAID = (X[:, 0] > 0).astype(int)


def assessed(source, trained=X[:0], classes="01", inputs=SIGNALS, force=False, **settings):
    """By a model that answers with the sign of the first value."""

    def classifier(batch):
        return np.eye(2)[(batch.reshape(len(batch), -1)[:, 0] > 0).astype(int)]

    model = Model(ModelCard.of(classes, inputs, ""), lambda: classifier)
    listing = datasets.listing_of(source, datasets.DataSettings(**settings), classes, inputs)
    return assess(model, listing, hash_each(trained), lambda *_: None, force)


def test_the_headline_leaves_out_what_was_trained_on(capsys):
    result = assessed((X, np.where(np.arange(40) < 35, SAID, 1 - SAID)), X[:30])
    found = result.to_json()
    assert (found["count"], found["accuracy"], found["seen_in_training"]) == (10, 0.5, 30)
    assert (found["all_inputs"]["count"], found["all_inputs"]["accuracy"]) == (40, 0.875)
    print_assessment(result)
    printed = capsys.readouterr().out
    assert printed.index("on 10 inputs") < printed.index("87.5% accuracy on 40")


def test_training_inputs_alone_give_no_headline(capsys):
    result = assessed((X, SAID), X)
    found = result.to_json()
    assert (found["count"], found["accuracy"], found["all_inputs"]["accuracy"]) == (0, None, 1)
    assert found.keys() == assessed((X, SAID)).to_json().keys()
    print_assessment(result)
    assert capsys.readouterr().out.startswith("The model was trained on every one")


@pytest.mark.parametrize(
    ("classes", "spelled"),
    [
        (("0", "1"), ("0.0", "1.00")),
        (("-1.0", "10.0"), ("-1", "1.0e+01")),
        (("007", "008"), ("7", "8")),
        (("false", "true"), ("False", "TRUE")),
        (("1.1", "1.10"), ("1.1", "1.10")),
    ],
)
def test_labels_are_matched_however_they_are_spelled(classes, spelled):
    found = assessed((X, np.array(spelled)[SAID]), classes=classes).to_json()
    assert (found["accuracy"], tuple(found["classes"])) == (1, classes)


@pytest.mark.parametrize(
    ("classes", "columns"), [("01", (0, 1)), ("12", (0, 1)), ("12", (1, 2)), ("01", (0, 1, 2))]
)
def test_one_hot_columns_are_the_models_classes_in_order_or_by_number(classes, columns):
    labels = np.eye(1 + max(columns))[np.array(columns)[SAID]]
    assert assessed((X, labels), classes=classes).to_json()["accuracy"] == 1


@pytest.mark.parametrize(
    ("classes", "labels"), [("012", np.eye(2)[SAID]), ("12", np.eye(3)[2 * SAID])]
)
def test_one_hot_columns_that_could_be_any_classes_are_refused(classes, labels):
    with pytest.raises(InputError, match="which is which cannot be told"):
        assessed((X, labels), classes=classes)


def test_too_few_unnamed_columns_of_several_labels_are_refused():
    flags = np.ones((40, 2), int)
    listing = datasets.listing_of((X, flags), datasets.DataSettings(), "012", SIGNALS)
    with pytest.raises(InputError, match="2 columns and the model has 3"):
        labels_for(listing, "012")


def test_the_interval_is_wider_where_whole_groups_are_wrong(tmp_path):
    group = np.arange(40) // 10
    np.savez(file := tmp_path / "a.npz", x=X, y=np.where(group, SAID, 1 - SAID), site=group)
    alone = assessed((X, np.where(group, SAID, 1 - SAID))).to_json()["accuracy_interval"]
    together = assessed(file, group="site").to_json()["accuracy_interval"]
    assert (alone[0], together[0]) == pytest.approx((0.60, 0.30), abs=0.01)


def test_a_split_on_another_scale_is_scored_only_by_force(tmp_path):
    np.savez(file := tmp_path / "a.npz", x_train=X, y_train=SAID, x_test=X * 255, y_test=SAID)
    with pytest.raises(InputError, match="another scale"):
        assessed(file)
    assert assessed(file, force=True).to_json()["accuracy"] == 1


def test_deep_files_on_another_scale_are_refused(tmp_path):
    for number in range(10):
        (folder := tmp_path / str(number % 2)).mkdir(exist_ok=True)
        Image.fromarray(np.full((8, 8), 30_000, np.uint16)).save(folder / f"{number}.png")
    with pytest.raises(InputError, match="from 30000 to 30000, and those from 100 to 400"):
        assessed(tmp_path, inputs=InputSpec((8, 8, 1), pixel_range=(100, 400)))


def test_three_labelled_grey_pictures_are_not_one_in_colour():
    pictures = np.arange(3 * 64, dtype=np.uint8).reshape(3, 8, 8)
    assert assessed((pictures, [0, 1, 1]), inputs=InputSpec((8, 8, 3))).to_json()["count"] == 3
