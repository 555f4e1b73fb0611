"""The manual stays true: its examples run, its links lead somewhere, its settings are current."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import nas_a3c
from nas_a3c.cli.options import PANELS, choices
from nas_a3c.settings import Settings, flag, make_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SETTINGS = ROOT / "docs" / "settings.md"
GENERATED = "<!-- The rest of this page is generated from the settings model. -->\n"


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def settings_page():
    lines = [SETTINGS.read_text("utf-8").partition(GENERATED)[0] + GENERATED.strip()]
    for panel, names in PANELS.items():
        lines += ["", f"## {panel}", "", "| Flag | Default | Meaning |", "| --- | --- | --- |"]
        for name in names:
            field = Settings.model_fields[name]
            default = (
                {True: "on", False: "off"}[field.default] if field.annotation is bool else None
            )
            default = default or ("" if field.default is None else f"`{field.default}`")
            among = " One of " + ", ".join(f"`{c}`" for c in choices(name)) + "."
            meaning = field.description + (among if choices(name) else "")
            lines.append(f"| `{flag(name)}` | {default} | {meaning} |")
    return "\n".join(lines) + "\n"


def test_the_settings_page_is_current():
    assert SETTINGS.read_text("utf-8") == settings_page()


def test_the_example_configuration_is_valid(tmp_path):
    (example,) = blocks("settings.md", "toml")
    (tmp_path / "search.toml").write_text(example)
    assert make_settings({}, tmp_path / "search.toml").max_params == 200_000


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_slurm_example_passes_its_cores_on_to_srun():
    page = (ROOT / "docs" / "gpus-and-clusters.md").read_text("utf-8")
    (line,) = (line for line in page.splitlines() if line.lstrip().startswith("srun "))
    assert '--cpus-per-task="$SLURM_CPUS_PER_TASK"' in line


def test_ci_runs_the_readmes_test_command():
    (line,) = (line for line in PAGES[0].read_text("utf-8").splitlines() if "bin/pytest" in line)
    assert line.strip() in (ROOT / ".ci" / "run").read_text()


def test_the_python_example_runs_as_a_script_with_no_main_guard(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # One trainer starts sooner than two.
    example = blocks("python.md", "python")[0]
    (tmp_path / "example.py").write_text(example)
    printed = subprocess.check_output([sys.executable, "example.py"], cwd=tmp_path, text=True)
    assert printed.startswith("1 ")
    assert float(printed.split()[-1]) > 0.5
    assert (tmp_path / "digits.keras").exists()


def test_the_example_space_is_searched_and_its_block_counted_right(tmp_path, in_process):
    for language, name in (("toml", "mine.toml"), ("python", "my_blocks.py")):
        (tmp_path / name).write_text(*blocks("search-spaces.md", language))
    amounts = {"trials": 6, "max_depth": 1, "child_epochs": 0.2, "final_epochs": 0.2}
    run = nas_a3c.search(space=tmp_path / "mine.toml", out=tmp_path / "run", quiet=True, **amounts)
    (own,) = (trial for trial in run.trials if trial.architecture == "gelu(width=32)")
    from nas_a3c.frameworks import keras

    file = run.export(tmp_path / "own.keras", trial=own.trial, quiet=True)
    assert keras.saving.load_model(file).count_params() == own.params


if __name__ == "__main__":
    SETTINGS.write_text(settings_page(), "utf-8")
