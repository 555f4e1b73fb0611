import urllib.error
import urllib.parse
import urllib.request

import pytest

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
    without_proxies = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def loopback_only(url, timeout):
        if urllib.parse.urlsplit(url).hostname != "127.0.0.1":
            raise urllib.error.URLError("tests are offline")
        return without_proxies.open(url, timeout=timeout)

    monkeypatch.setattr(urllib.request, "urlopen", loopback_only)
    return home
