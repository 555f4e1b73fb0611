from pathlib import Path

import pytest

from nas_a3c.cli.show import report
from nas_a3c.errors import InputError
from tests.store.runs import create


def test_one_run_gets_its_report_and_several_a_comparison(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runs = [Path("runs", "only"), Path("elsewhere")]
    for folder in runs:
        create(folder).close()
    report()
    report(runs, Path("both.html"))
    written = list(map(Path, capsys.readouterr().out.splitlines()))
    assert written == [runs[0] / "report.html", Path("both.html")]
    assert "No trial has a score yet" in written[0].read_text(encoding="utf-8")
    assert "2 runs compared" in written[1].read_text(encoding="utf-8")
    with pytest.raises(InputError, match="--output"):
        report(runs)


def test_a_page_replaces_an_earlier_one_and_no_other(tmp_path):
    create(run := tmp_path / "run").close()
    for _ in range(2):
        report([run], page := tmp_path / "index.html")
    page.write_text(own := "<title>My results with nas-a3c, so far</title>")
    with pytest.raises(InputError, match="is no report"):
        report([run], page)
    assert page.read_text() == own
