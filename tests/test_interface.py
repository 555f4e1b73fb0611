"""What any release offered is still there. Later ones may add to these lists, never take."""

import dataclasses
import inspect
import json
import pkgutil
import signal
import sys
import zipfile
from pathlib import Path

import pytest
from PIL import Image

import nas_a3c
from nas_a3c.cli import main
from nas_a3c.export.card import read_card
from nas_a3c.export.predict import predict
from nas_a3c.records import Int8
from nas_a3c.space import Cost
from tests.fixtures.signals import long_signals
from tests.running import query
from tests.test_formats import unpack

OPTIONS = {
    "search": """
        --config --dataset --out --time --trials --seed --warm-start --data-dir --split-seed
        --image-size --group --file-column --label-column --space --pretrained --max-depth
        --max-params --max-flops --max-latency-ms --max-size --inherit --child-epochs
        --final-epochs --augment --metric --workers --scheduler --device --cache-size
        --stall-timeout --strategy --actions --policy --update --discount --steps-per-update
        --actor-learning-rate --critic-learning-rate --anneal-to --entropy-bonus
        --max-gradient-norm --epsilon --final-epsilon --start-depth --failure-penalty
        --greedy-every --agents --max-staleness --ga3c-trainers --ga3c-min-batch --ga3c-queue
        --rehearsals --rehearsal-batch --rehearsal-learning-rate --rehearsal-entropy-bonus
        --encoding --episode --label-pattern --max-ram --min-recall --positive --task --rate
        --window --stride --time-column --channels""",
    "resume": """
        --time --trials --dataset --data-dir --workers --scheduler --device --cache-size
        --stall-timeout""",
    "show": "--trial --limit",
    "report": "--output",
    "export": "--output --trial --train --quantize --io --dataset",
    "predict": "--explain --card",
    "train": "--trial --dataset --time --out --max-ram --positive --min-recall",
    "evaluate": "--dataset --card --label-pattern --label-column",
    "inspect": "--encoding --label-pattern --label-column --file-column --group --image-size",
    "replay": "--strategy --trials --seeds --seed --actions --policy --update",
}
SWITCHES = {
    "search": """
        --json --resume --tensorboard --memo --no-memo --guide --no-guide --freeze-controller""",
    "resume": "--json",
    "show": "--json --csv --episodes",
    "predict": "--json",
    "train": "--json",
    "evaluate": "--json --robustness",
    "inspect": "--json --list",
    "replay": "--guide --no-guide --json",
}
ARGUMENTS = {
    "resume": "dir",
    "show": "dir",
    "report": "dir...",
    "export": "dir",
    "predict": "model paths...",
    "replay": "table",
}

SETTINGS_FILE = """
    dataset = "digits"; out = "run"; resume = false; time = "10m"; trials = 3; seed = 0
    warm_start = "earlier"; tensorboard = false; data_dir = "data"; split_seed = 0; image_size = 32
    group = "patient"; file_column = "file"; label_column = "label"; space = "conv"
    pretrained = "weights"; max_depth = 3; max_params = "50k"; max_flops = "10M"
    max_latency_ms = 5.0; max_size = "250KB"; inherit = "frozen"; child_epochs = 1.0
    final_epochs = 2.0; augment = "auto"; metric = "auto"; memo = true; workers = 1
    scheduler = "cluster.json"; device = "auto"; cache_size = "1GB"; stall_timeout = "5m"
    strategy = "actor-critic"; actions = "discrete"; policy = "mlp"; update = "a3c"; guide = true
    discount = 1.0; steps_per_update = 4; actor_learning_rate = 0.003; critic_learning_rate = 0.005
    anneal_to = 0.5; entropy_bonus = 0.05; max_gradient_norm = 5.0; epsilon = 0.05
    final_epsilon = 0.01; start_depth = 1; failure_penalty = 0.05; greedy_every = 10
    freeze_controller = false; agents = 3; max_staleness = 16; ga3c_trainers = 1
    ga3c_min_batch = 16; ga3c_queue = 8; rehearsals = 4; rehearsal_batch = 64
    rehearsal_learning_rate = 0.015; rehearsal_entropy_bonus = 0.3; max-depth = 3
    encoding = "cp1252"; max_ram = "64KB"; label_pattern = '(.*)_'"""
CHOICES = {
    "strategy": "actor-critic random evolution tpe none",
    "episode": "edit grow branch",
    "actions": "discrete continuous",
    "policy": "mlp lstm hierarchical",
    "update": "a3c a2c ga3c",
    "inherit": "frozen none",
    "augment": "auto none flip shift both camera",
    "metric": "auto accuracy balanced_accuracy",
    "device": "auto cpu gpu",
    "task": "classification regression multilabel",
}
SPACE_FILE = """
    priors = false
    layer = [
        { kind = "conv", width = [8, 16], kernel = 3, pool = [false, true] },
        { kind = "res", kernel = 3, convs = [1, 2] },
        { kind = "sep", width = 8, kernel = 5 },
        { kind = "pool" },
        { kind = "dropout", rate = 0.1 },
        { kind = "dense", width = 8 },
        { kind = "own", block = "tests.test_interface:Own", anything = ["a", "b"] },
    ]"""

LEADERBOARD = """
    rank is_best trial parent architecture status metric score val_accuracy val_balanced_accuracy
    test_accuracy test_balanced_accuracy purpose rung images_seen params flops seconds finished_at
    """
VIEWS = {
    "leaderboard": LEADERBOARD,
    "first_scores": "trial architecture score val_accuracy params flops elapsed",
    "failures": "trial architecture purpose status error elapsed",
    "standing": "trial evaluation",
    "decisions": "episode step action probability offered value reward outcome preference",
    "answer": """
        trial id evaluation test_accuracy test_balanced_accuracy latency_ms file_bytes confusion
        curve""",
}
SUMMARY = {
    "": """
        run dataset strategy device metric seconds classes input_shape images trials best
        warnings""",
    "images": "train validation test skipped",
    "trials": "trained cached failed",
    "best": """
        trial architecture score val_accuracy val_balanced_accuracy images_seen params flops
        test_accuracy test_balanced_accuracy test_interval latency_ms file_bytes""",
}
TRIAL = {
    "trial": f"{LEADERBOARD} front layers evaluations",
    "trial.layers": "layer score gain",
    "trial.evaluations": """
        key architecture purpose rung inherits status elapsed steps images_seen score val_accuracy
        val_balanced_accuracy train_loss timing error""",
    "trial.evaluations.timing": "building training validating",
}
SCORES = """
    count accuracy accuracy_interval balanced_accuracy balanced_accuracy_interval baseline classes
    """
CLASS = "count recall recall_interval precision precision_interval"
TESTED = {
    "best": "design runtime ram_bytes int8 threshold",
    "best.threshold": "positive value positives found recall_interval negatives false_alarms",
    "test": SCORES,
    "test.classes.1": CLASS,
}
INT8 = "file_bytes ram_bytes ram_is_measured validation_score validation_cost test_score"
EVALUATE = {
    "": f"{SCORES} seen_in_training confusions wrong unknown_classes skipped warnings",
    "classes.1": CLASS,
    "confusions": "label predicted count",
    "wrong": "file label predicted probability",
}
INSPECT = {
    "": """name classes input_shape dtype grid channels_first pixel_range levels images counts notes
    warnings left_out"""
}
REPLAY = {"": "table strategy trials seeds regret regrets", "regret": "mean standard_error"}
CARD = "version classes input_shape resize architecture"

SIGNATURES = {
    "nas_a3c:search": "dataset * config quiet **",
    "nas_a3c:resume": "folder * time trials quiet **",
    "nas_a3c:train": "design dataset * trial quiet **",
    "nas_a3c:evaluate": "model dataset * card robustness **",
    "nas_a3c:load_run": "folder",
    "nas_a3c:Run": "folder",
    "nas_a3c:Run.summary": "self",
    "nas_a3c:Run.best_model": "self",
    "nas_a3c:Run.report": "self output",
    "nas_a3c:Run.export": "self output * trial train quantize io dataset quiet",
    "nas_a3c:Run.predict": "self inputs",
    "nas_a3c.space:Block.cost": "self shape",
    "nas_a3c.space:Block.build": "self x",
    "nas_a3c.space:Cost": "shape params flops traffic channels operations spared",
    "nas_a3c.space:Cost.then": "self after",
    "nas_a3c.optuna:ActorCriticSampler": "seed * **",
    "nas_a3c.export.predict:predict": "model_path paths on_progress",
    "nas_a3c.export.card:read_card": "path",
}
"""Parameters by position, and after `*` by name. `**` stands for further keywords."""


@dataclasses.dataclass
class Own:
    anything: str

    def cost(self, shape):
        return Cost(shape)

    def build(self, x):
        return x


@pytest.fixture
def cli(monkeypatch, capsys):
    """What the command prints, run in this process. It must succeed."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["nas-a3c", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == 0, printed.err
        return printed.out

    handler = signal.getsignal(signal.SIGTERM)
    yield call
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def run(tmp_path):
    return nas_a3c.load_run(unpack("run-0001", tmp_path))


def missing(released, found):
    return [name for name in released.split() if name not in found]


def missing_keys(released, document):
    """`released` has the keys at each dotted path. A list stands for its first item."""
    lost = []
    for path, names in released.items():
        found = document
        for step in filter(None, path.split(".")):
            found = found[step][0] if isinstance(found[step], list) else found[step]
        lost += [f"{path}.{name}" for name in missing(names, found)]
    return lost


@pytest.mark.parametrize("command", OPTIONS)
def test_flags_and_arguments(cli, command):
    # An unknown flag is refused before --help is heard, and a value is checked only after.
    options = [f"{flag}=1" for flag in OPTIONS[command].split()]
    for switch in SWITCHES.get(command, "").split():
        assert "Usage" in cli(command, switch, "--help")
    usage = cli(command, *options, "--help").partition("[OPTIONS]")[2].splitlines()[0]
    plain = usage.lower().translate(str.maketrans("", "", "[]{}")).replace("......", "...")
    arguments = ARGUMENTS.get(command, "").split()
    assert plain.split()[: len(arguments)] == arguments


def test_the_version_flag(cli):
    assert cli("--version")[0].isdigit()


def test_the_keys_and_choices_of_a_settings_file(run, tmp_path):
    lines = [line.strip() for line in SETTINGS_FILE.strip().replace("\n", ";").split(";")]
    lines += [f'{key} = "{value}"' for key, values in CHOICES.items() for value in values.split()]
    for line in lines:
        (tmp_path / "search.toml").write_text(line)
        # Settings are checked first, so this later refusal means that the line was accepted.
        with pytest.raises(nas_a3c.InputError, match="already holds a search"):
            nas_a3c.search(config=tmp_path / "search.toml", out=run.folder)


@pytest.mark.parametrize("stem", ["whiten", "scale", "flatten"])
def test_the_keys_of_a_space_file(tmp_path, stem):
    (tmp_path / "space.toml").write_text(f'stem = "{stem}"{SPACE_FILE}')
    # Only a space that was accepted can be found too large.
    with pytest.raises(nas_a3c.InputError, match=r"--max-params.*smallest possible"):
        nas_a3c.search(
            space=tmp_path / "space.toml", max_params=1, out=tmp_path / "run", quiet=True
        )


def test_the_json_of_search(real_search):
    assert missing_keys(SUMMARY, json.loads(real_search[1].stdout)) == []


def test_the_json_and_csv_of_show(cli, run):
    assert missing_keys(SUMMARY, run.summary()) == []
    listing = json.loads(cli("show", run.folder, "--json"))
    assert missing_keys(SUMMARY | {"leaderboard": f"{LEADERBOARD} front"}, listing) == []
    detail = json.loads(cli("show", run.folder, "--json", "--trial", run.trials[0].trial))
    assert missing_keys(SUMMARY | TRIAL, detail) == []
    # Scripts read CSV by position too, so new columns go last.
    released = [*LEADERBOARD.split(), "front"]
    assert cli("show", run.folder, "--csv").splitlines()[0].split(",")[: len(released)] == released


def test_the_json_of_a_model_with_a_threshold_and_of_evaluate(cli, tmp_path):
    run, (values, labels) = unpack("run-0004-signals", tmp_path), long_signals()
    listing = json.loads(cli("show", run, "--json"))
    assert missing_keys(TESTED | {"leaderboard": "design change gain"}, listing) == []
    assert missing(INT8, [field.name for field in dataclasses.fields(Int8)]) == []
    assert (
        missing_keys(EVALUATE, nas_a3c.evaluate(run, (values[:20] * 1.0001, 1 - labels[:20]))) == []
    )


def test_the_json_of_inspect(cli):
    assert missing_keys(INSPECT, json.loads(cli("inspect", "digits", "--json"))) == []


def test_what_predict_gives(cli, run, tmp_path):
    Image.new("L", (8, 8)).save(image := tmp_path / "black.png")
    (row,) = json.loads(cli("predict", run.folder / "best.keras", image, "--json"))
    assert missing("file label probabilities", row) == []
    result = predict(run.folder / "best.keras", [image, tmp_path / "absent.png"])
    assert missing("file label probabilities", dir(result.labelled[0])) == []
    assert missing("path reason", dir(result.skipped[0])) == []


def test_the_json_of_replay(cli, tmp_path):
    (table := tmp_path / "table.csv").write_text("layer_0,accuracy_1\na,90\nb,91\n")
    printed = cli("replay", table, "--strategy", "random", "--seeds", 2, "--json")
    assert missing_keys(REPLAY, json.loads(printed)) == []


def test_the_card(run, tmp_path):
    file = run.export(tmp_path / "model.keras", quiet=True)
    with zipfile.ZipFile(file) as archive:
        assert missing(CARD, json.loads(archive.read("nas_a3c.json"))) == []
    assert missing("classes input_shape resize architecture", dir(read_card(file))) == []


@pytest.mark.parametrize("view", VIEWS)
def test_the_columns_of_views(real_search, view):
    columns = query(real_search[0], f"SELECT name FROM pragma_table_info('{view}')")
    assert missing(VIEWS[view], [name for (name,) in columns]) == []


def test_public_names(run):
    assert missing("InputError NasError Run load_run resume search", nas_a3c.__all__) == []
    assert missing("evaluate train", nas_a3c.__all__) == []
    assert issubclass(nas_a3c.InputError, nas_a3c.NasError)
    assert issubclass(pkgutil.resolve_name("nas_a3c.space:Unbuildable"), Exception)
    assert isinstance(run.folder, Path)
    assert missing(LEADERBOARD, dir(run.trials[0])) == []


@pytest.mark.parametrize("name", SIGNATURES)
def test_public_signatures(name):
    signature = inspect.signature(pkgutil.resolve_name(name))
    positional, _, named = (part.split() for part in SIGNATURES[name].partition(" * "))
    named = ["any_setting" if each == "**" else each for each in named]
    assert list(signature.parameters)[: len(positional)] == positional
    # Binding fails if a keyword has gone, or if a new parameter has no default.
    signature.bind(*positional, **dict.fromkeys(named))
