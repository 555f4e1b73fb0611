import pytest

from nas_a3c import InputError
from nas_a3c.modes.choosing import wants_backbones_by_default
from nas_a3c.settings import make_settings
from nas_a3c.store import RunFolder


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, True),
        ({"dataset": "cifar10"}, False),
        ({"pretrained": "none"}, False),
        ({"episode": "grow"}, False),
        ({"space": "dense"}, False),
        ({"max_ram": "64KB"}, True),
        ({"max_ram": "32KB"}, False),
        ({"episode": "carve"}, True),
    ],
)
def test_only_a_plain_search_of_ones_own_data_is_pretrained_by_default(options, expected):
    assert wants_backbones_by_default(make_settings({"dataset": "photos"} | options)) == expected


def test_a_users_own_files_are_not_overwritten(tmp_path):
    (tmp_path / "best.keras").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        RunFolder(tmp_path).require_free()
    with pytest.raises(InputError, match="is a file"):
        RunFolder(tmp_path / "best.keras" / "run").require_free()
