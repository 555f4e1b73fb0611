import pytest

from nas_a3c import InputError, datasets
from nas_a3c.display import Display
from nas_a3c.run import data
from nas_a3c.run.data import require_time_after_decoding
from nas_a3c.settings import make_settings


def test_slow_decoding_is_foretold_with_the_time_that_would_do(digits, monkeypatch, capsys):
    def load(*_, seconds, warn, **__):
        warn(8 * seconds)
        return digits

    monkeypatch.setattr(datasets, "load", load)
    data.load_dataset(make_settings({}), None, int, Display(), limit=60)
    assert "about 1m36s of the time" in (said := capsys.readouterr().err)
    assert "--time 2m36s" in said


def test_a_search_that_decoding_has_left_no_time_does_not_begin():
    require_time_after_decoding(600, spent=500)
    with pytest.raises(InputError, match=r"took 45s.*cached"):
        require_time_after_decoding(60, spent=45)
