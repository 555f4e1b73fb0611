import urllib.parse

import pytest
import requests

from nas_a3c.datasets import builtin


@pytest.fixture(autouse=True)
def bare_machine(tmp_path_factory, monkeypatch):
    """No data on disk, an empty cache, and no network but the loopback."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("NAS_A3C_CACHE", str(home / "cache"))
    monkeypatch.setenv("KERAS_HOME", str(home / "keras"))
    monkeypatch.delenv("NAS_A3C_DATA", raising=False)
    monkeypatch.delenv("NAS_A3C_CACHE_GB", raising=False)
    monkeypatch.setattr(builtin, "SYSTEM_FOLDER", home / "system")
    monkeypatch.setenv("no_proxy", "*")
    send = requests.Session.send

    def loopback_only(session, request, **options):
        if urllib.parse.urlsplit(request.url).hostname != "127.0.0.1":
            raise requests.ConnectionError("tests are offline")
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", loopback_only)
    return home
