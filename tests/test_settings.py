import pytest

from nas_a3c import InputError
from nas_a3c.cli.options import PANELS
from nas_a3c.settings import Settings, make_settings


def test_ten_minutes_is_the_limit_only_when_there_is_no_other():
    assert make_settings({}).seconds == 600
    assert make_settings({"trials": 5}).seconds is None
    assert make_settings({"trials": 5, "time": "2m"}).seconds == 120


def test_flags_win_over_the_file(tmp_path):
    config = tmp_path / "search.toml"
    config.write_text('\ufeffseed = 3\nmax-params = "50k"\ntime = "2h"\n', "utf-8")
    settings = make_settings({"time": "5m", "seed": None}, config)
    assert (settings.seed, settings.max_params, settings.time) == (3, 50_000, 300)


def test_stored_settings_read_back_the_same():
    settings = make_settings({"time": "90s", "max_size": "250KB", "data_dir": "here"})
    assert make_settings(settings.model_dump(mode="json")) == settings


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"time": "5s"}, "--time: 5s is too short to use; the minimum is 60s"),
        ({"trails": 3}, "Did you mean 'trials'"),
        ({"policy": "gru"}, "--policy.*'mlp', 'lstm' or 'hierarchical', not 'gru'"),
        ({"dataset": ""}, "--dataset"),
        ({"workers": 0}, "--workers"),
        ({"max_latency_ms": "nan"}, "--max-latency-ms"),
        ({"resume": True}, "--resume needs --out"),
        ({"pretrained": "resnet18", "max_depth": 2, "inherit": "none"}, "--inherit frozen"),
        ({"inherit": "weights"}, "'none' or 'frozen', not 'weights'"),
    ],
)
def test_a_bad_setting_is_named(values, message):
    with pytest.raises(InputError, match=message):
        make_settings(values)


def test_every_setting_has_one_flag():
    assert sorted(sum(PANELS.values(), ())) == sorted(Settings.model_fields)


def test_children_start_from_scratch_unless_there_is_a_backbone():
    assert make_settings({}).inherit == "none"
    assert make_settings({"pretrained": "resnet18", "episode": "grow"}).inherit == "frozen"


@pytest.mark.parametrize(
    "option",
    [
        {"space": "dense"},
        {"inherit": "frozen"},
        {"max_depth": 3},
        {"start_depth": 1},
    ],
)
def test_options_for_growing_imply_it(option):
    assert (make_settings({}).episode, make_settings(option).episode) == ("auto", "grow")
    with pytest.raises(InputError, match="cannot go with --episode edit"):
        make_settings(option | {"episode": "edit"})
    with pytest.raises(InputError, match="--strategy none trains the default design"):
        make_settings(option | {"strategy": "none"})


@pytest.mark.parametrize(
    ("given", "episode", "inherit"),
    [
        ({"pretrained": "resnet18"}, "auto", "none"),
        ({"pretrained": "my/weights.safetensors"}, "auto", "none"),
        ({"pretrained": "resnet18", "episode": "grow"}, "grow", "frozen"),
        ({"pretrained": "dinov2"}, "auto", "none"),
        ({"pretrained": "mobilenetv2", "max_depth": 2}, "grow", "frozen"),
        ({"pretrained": "auto"}, "auto", "none"),
    ],
)
def test_every_backbone_is_used_whole_unless_growing_is_asked_for(given, episode, inherit):
    assert (make_settings(given).episode, make_settings(given).inherit) == (episode, inherit)
