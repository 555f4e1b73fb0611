import errno
import hashlib
from dataclasses import replace
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save_file

from nas_a3c.backbones import pretrained
from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.backbones.pretrained import BackboneFiles, fetch_weights
from nas_a3c.errors import InputError
from tests.backbones.resnet_weights import random_tensors


@pytest.fixture(scope="module")
def weights_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "resnet18.safetensors"
    save_file(random_tensors(), path)
    return path


@pytest.fixture(autouse=True)
def offline_with_an_empty_cache(monkeypatch):
    def no_network(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", no_network)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", no_network)


def test_a_local_file_needs_no_network(weights_file):
    assert fetch_weights(str(weights_file)).path == weights_file


@pytest.fixture
def hub(weights_file, monkeypatch):
    """Online, and publishing the file. Returns the errors that the next downloads are to raise."""
    row, errors = BACKBONES["resnet18"], []
    digest = hashlib.sha256(weights_file.read_bytes()).hexdigest()

    def download(repository, file, revision, force_download):
        assert (repository, revision) == (row.repository, row.revision)
        if errors:
            raise errors.pop()
        return str(weights_file)

    monkeypatch.setitem(BACKBONES, "resnet18", replace(row, sha256=digest))
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda url, timeout: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(pretrained, "PAUSES", (0, 0))
    return errors


def test_a_damaged_copy_is_downloaded_again(hub, weights_file, tmp_path, monkeypatch):
    (damaged := tmp_path / "damaged").write_text("half")
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: str(damaged))
    assert fetch_weights("resnet18").path == weights_file


def test_a_busy_hub_is_asked_again(hub, weights_file, monkeypatch):
    def refuse(url, timeout):
        raise busy

    busy = OSError("busy")
    busy.response = SimpleNamespace(status_code=429)
    hub.append(busy)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", refuse)
    assert fetch_weights("resnet18").path == weights_file


def test_a_cache_that_cannot_be_written_is_not_blamed_on_the_network(hub):
    hub.append(PermissionError(errno.EACCES, "Permission denied"))
    with pytest.raises(InputError, match="Permission denied\\. Set HF_HOME"):
        fetch_weights("resnet18")


def test_a_shelf_downloads_only_what_is_asked_for_and_says_so(hub):
    said = []
    shelf = BackboneFiles("auto", said.append)
    assert (shelf.keep_what_can_be_had(), list(shelf), said) == ([], list(BACKBONES), [])
    assert shelf["resnet18"] is shelf["resnet18"]
    assert len(said) == 1 and "Downloading timm/resnet18" in said[0]


def test_a_related_network_with_more_tensors_is_refused(tmp_path):
    save_file(random_tensors() | {"embeddings.register_tokens": np.zeros(4)}, tmp_path / "other")
    with pytest.raises(InputError, match="related network, with embeddings"):
        fetch_weights(str(tmp_path / "other"))


def test_no_network_says_how_to_supply_the_file():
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
