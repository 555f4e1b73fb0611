from dataclasses import replace

import pytest

from nas_a3c import InputError
from nas_a3c.run.preflight import would_gain_from_pretraining
from nas_a3c.settings import make_settings
from nas_a3c.store import RunFolder


def test_a_pretrained_start_is_suggested_for_a_few_photos_only(digits):
    photos = replace(digits, input_shape=(40, 56, 3))
    assert would_gain_from_pretraining(make_settings({}), photos)
    assert not would_gain_from_pretraining(make_settings({}), digits)
    assert not would_gain_from_pretraining(make_settings({"pretrained": "resnet18"}), photos)


def test_a_users_own_files_are_not_overwritten(tmp_path):
    (tmp_path / "best.keras").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        RunFolder(tmp_path).require_free()
    with pytest.raises(InputError, match="is a file"):
        RunFolder(tmp_path / "best.keras" / "run").require_free()
