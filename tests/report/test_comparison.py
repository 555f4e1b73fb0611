import re

import pytest

from nas_a3c.errors import InputError
from nas_a3c.report.comparison import write_comparison
from tests.store.runs import add, create, final_model


def make(folder, accuracy, strategy="random", info=(), **settings):
    settings |= {"strategy": strategy, "seed": folder.name, "out": str(folder)}
    with create(folder, settings=settings, **dict(info)) as store:
        result = add(store, "pool", 0.5)
        if accuracy is not None:
            store.add_final_model(final_model(result.key, accuracy=accuracy))
    return folder


def compare(folders):
    page = write_comparison(folders, folders[0].parent / "all.html").read_text(encoding="utf-8")
    return " ".join(re.sub(r"<[^>]*>", " ", page).split())


def test_seeds_are_averaged_for_each_strategy_and_unfinished_runs_are_not(tmp_path):
    runs = [make(tmp_path / str(n), accuracy) for n, accuracy in enumerate([0.7, 0.8, 0.9, None])]
    page = compare([*runs, make(tmp_path / "tpe", 0.85, "tpe")])
    # The three deviate by 10 points, so their mean has a standard error of 10 / sqrt(3).
    assert re.search(r"tpe 85\.0% 1 of 1 .* random 80\.0% ± 5\.8 3 of 4", page)
    assert "same splits" not in page


def test_runs_with_other_settings_or_data_are_never_averaged_together(tmp_path):
    page = compare(
        [
            make(tmp_path / "a", 0.7, time=60),
            make(tmp_path / "b", 0.8, time=600, info={"fingerprint": "other"}),
            make(tmp_path / "c", 0.9, time=60, info={"dataset": "<birds>"}),
        ]
    )
    for expected in ("random, time=60 70.0%", "random, time=600 80.0%", "random 90.0%"):
        assert f"{expected} 1 of 1" in page
    assert "&lt;birds&gt;" in page
    assert "same splits" in page


def test_a_run_is_not_counted_twice_and_keeps_its_own_report(tmp_path):
    runs = [make(tmp_path / name, 0.8) for name in "ab"]
    with pytest.raises(InputError, match="named twice"):
        compare([*runs, tmp_path / "b" / ".." / "a"])
    with pytest.raises(InputError, match="report of the run"):
        write_comparison(runs, runs[0] / "report.html")
