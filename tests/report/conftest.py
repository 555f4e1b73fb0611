import os
import shutil

import pytest

from nas_a3c.report.page import write_report
from tests.store.runs import AWKWARD, finished_run

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A finished run with its report, and awkward text wherever a user's can be. Read only."""
    folder = finished_run(
        tmp_path_factory.mktemp("runs") / "[red]my run",
        dataset=AWKWARD[0] + AWKWARD[1],
        classes=AWKWARD,
        skipped=((AWKWARD[0], AWKWARD[2]),),
        warnings=AWKWARD,
    )
    write_report(folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
