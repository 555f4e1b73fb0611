import hashlib
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save_file

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.backbones.pretrained import BackboneFiles, fetch_weights
from nas_a3c.errors import InputError
from tests.backbones.resnet_weights import random_tensors


@pytest.fixture(scope="module")
def weights_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "resnet18.safetensors"
    save_file(random_tensors(), path)
    return path


class Hub(BaseHTTPRequestHandler):
    """Serves `content` as every file. Each request first uses up a delay and a refusal, if any."""

    content, delays, refusals = b"", (), ()

    def do_HEAD(self):
        is_file = "/resolve/" in self.path
        time.sleep(self.delays.pop() if is_file and self.delays else 0)
        status = 404 if not is_file else self.refusals.pop() if self.refusals else 200
        self.send_response(status)
        self.send_header("X-Repo-Commit", BACKBONES["resnet18"].revision)
        self.send_header("ETag", '"weights"')
        self.send_header("Content-Length", str(len(self.content) if status == 200 else 0))
        self.end_headers()
        return status

    def do_GET(self):
        if self.do_HEAD() == 200:
            self.wfile.write(self.content)


@pytest.fixture(autouse=True)
def hub(weights_file, tmp_path, monkeypatch):
    """A hub on this machine that publishes the file, and an empty cache."""
    content = weights_file.read_bytes()
    row = replace(BACKBONES["resnet18"], sha256=hashlib.sha256(content).hexdigest())
    monkeypatch.setitem(BACKBONES, "resnet18", row)
    handler = type("Handler", (Hub,), {"content": content, "delays": [], "refusals": []})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield handler
        server.shutdown()


@pytest.fixture
def offline(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


def test_a_local_file_needs_no_network(weights_file, offline):
    assert fetch_weights(str(weights_file)).path == weights_file


def test_a_damaged_copy_is_downloaded_again(hub):
    fetch_weights("resnet18").path.write_text("half")
    assert fetch_weights("resnet18").path.read_bytes() == hub.content


def test_a_download_with_other_content_is_refused(hub):
    hub.content = b"other"
    with pytest.raises(InputError, match="is damaged"):
        fetch_weights("resnet18")


def test_a_slow_hub_is_not_offline_and_the_wait_is_not_counted(hub):
    hub.delays.append(4)
    files = BackboneFiles("auto", print)
    assert (files.keep_what_can_be_had(), list(files)) == ([], list(BACKBONES))
    assert files.seconds >= 4


def test_a_busy_hub_is_asked_again(hub):
    hub.refusals += [503] * 3
    files = BackboneFiles("auto", print)
    assert files.keep_what_can_be_had() == []
    assert files["resnet18"].path.read_bytes() == hub.content


def test_a_hub_that_refuses_leaves_the_backbones_in_the_cache(hub):
    fetch_weights("resnet18")
    hub.refusals += [403] * 2
    files = BackboneFiles("auto", print)
    assert files.keep_what_can_be_had() == [name for name in BACKBONES if name != "resnet18"]
    assert files["resnet18"].path.read_bytes() == hub.content


def test_a_cache_that_cannot_be_written_is_not_blamed_on_the_network(tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    with pytest.raises(InputError, match=r"Cannot write to the cache.*Set HF_HOME"):
        fetch_weights("resnet18")


def test_only_the_backbone_that_is_asked_for_is_downloaded_and_the_user_is_told():
    said = []
    files = BackboneFiles("auto", said.append)
    assert (files.keep_what_can_be_had(), list(files), said) == ([], list(BACKBONES), [])
    assert files["resnet18"] is files["resnet18"]
    assert len(said) == 1 and "Downloading timm/resnet18" in said[0]


def test_a_related_network_with_more_tensors_is_refused(tmp_path):
    save_file(random_tensors() | {"embeddings.register_tokens": np.zeros(4)}, tmp_path / "other")
    with pytest.raises(InputError, match="related network, with embeddings"):
        fetch_weights(str(tmp_path / "other"))


def test_no_network_says_how_to_supply_the_file(offline):
    with pytest.raises(InputError, match=r"could not be downloaded.*give its path"):
        fetch_weights("resnet18")


def test_an_unknown_name_offers_the_known_one():
    with pytest.raises(
        InputError, match=r"resnet50 are not a file.*--pretrained auto or one of .*resnet18"
    ):
        fetch_weights("resnet50")


def test_a_truncated_file_is_refused(weights_file, tmp_path):
    (tmp_path / "cut").write_bytes(weights_file.read_bytes()[:100_000])
    with pytest.raises(InputError, match="cannot be read as a safetensors file"):
        fetch_weights(str(tmp_path / "cut"))


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"encoder.weight": np.zeros(3)}, "not resnet18: it has no conv1.weight"),
        ({"conv1.weight": np.zeros((64, 3, 3, 3))}, "not resnet18: it has no conv1.weight"),
        ({"conv1.weight": np.zeros((64, 3, 7, 7), np.int8)}, "holds I8 numbers"),
    ],
)
def test_another_networks_weights_are_refused(tmp_path, tensors, message):
    save_file(tensors, tmp_path / "other")
    with pytest.raises(InputError, match=message):
        fetch_weights(str(tmp_path / "other"))
