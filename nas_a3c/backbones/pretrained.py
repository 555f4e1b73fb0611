"""Finding pretrained weights and checking them, before any slow work."""

import errno
import hashlib
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from nas_a3c.backbones.catalogue import AUTO, BACKBONES, Backbone
from nas_a3c.backbones.folded import LayerWeights
from nas_a3c.errors import InputError
from nas_a3c.layers.cost import Shape

HUB_FILE = "model.safetensors"
_BUSY = (429, 500, 502, 503, 504)
_OF_THE_DISK = (errno.EACCES, errno.EROFS, errno.ENOSPC, errno.ENOTDIR, errno.EEXIST, errno.ENOENT)
_UNUSED = re.compile(
    r"(fc|classifier|conv_head|norm_head|layernorm)\.\w+|embeddings\.mask_token"
    r"|.*\.num_batches_tracked"
)
"""A published file may hold these tensors too. Any others mark a related network."""
_FLOATS = ("F16", "F32", "F64")
_FIX = (
    f"Use --pretrained auto or one of {', '.join(BACKBONES)} to download the weights, or give "
    f"the path of a copy of one's {HUB_FILE}."
)


@dataclass(frozen=True)
class Pretrained:
    backbone: str
    path: Path

    def digest(self) -> str:
        return _digest(self.path)

    def layer_weights(self, size: Shape) -> LayerWeights:
        family = BACKBONES[self.backbone].family
        with safe_open(self.path, framework="numpy") as file:
            names = family.tensor_shapes()
            tensors = {name: file.get_tensor(name).astype(np.float32) for name in names}
        return family.layer_weights(tensors, size)


def fetch_weights(source: str, say: Callable[[str], None] = lambda line: None) -> Pretrained:
    """Download a named backbone's weights, or find which backbone the file at a path is for."""
    path = _download(BACKBONES[source], say) if source in BACKBONES else Path(source)
    if not (path := path.expanduser()).is_file():
        raise InputError(f"The pretrained weights {path} are not a file. {_FIX}")
    try:
        with safe_open(path, framework="numpy") as file:
            tensors = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            found = {name: (tuple(t.get_shape()), t.get_dtype()) for name, t in tensors.items()}
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} cannot be read as a safetensors file. {_FIX}") from error
    misfits = []
    for name, backbone in BACKBONES.items():
        if (misfit := _misfit(found, backbone.family.tensor_shapes())) is None:
            return Pretrained(name, path)
        misfits.append(f"not {name}: it {misfit}")
    raise InputError(f"{path} is {', and '.join(misfits)}. {_FIX}")


def _misfit(found: Mapping[str, tuple[Shape, str]], wanted: Mapping[str, Shape]) -> str | None:
    for name, shape in wanted.items():
        if name not in found or found[name][0] != shape:
            return f"has no {name} of {shape}"
        if found[name][1] not in _FLOATS:
            return f"holds {found[name][1]} numbers, not 32-bit floats"
    extra = [name for name in found if name not in wanted and not _UNUSED.fullmatch(name)]
    return f"holds a related network, with {min(extra)} as well" if extra else None


class BackboneFiles(Mapping[str, Pretrained]):
    """The backbones that a run may try. Each is fetched when it is first asked for."""

    def __init__(self, source: str | None, say: Callable[[str], None]) -> None:
        """Take the value of --pretrained. If it names one backbone, fetch that at once."""
        self._say, self._fetched = say, dict[str, Pretrained]()
        self._names = list(BACKBONES) if source == AUTO else []
        self.seconds = 0.0
        self.on_fetch: Callable[[float], None] = lambda seconds: None
        """Called with the seconds of each wait for the hub, which the budget does not count."""
        if source and source != AUTO:
            self._names = [self._fetch(source).backbone]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Pretrained:
        return self._fetched.get(name) or self._fetch(name)

    def keep_what_can_be_had(self) -> list[str]:
        """If the hub is out of reach, drop the backbones that are not cached, and return them."""
        lacking = [name for name in self._names if not _cached(BACKBONES[name])]
        with self._timed():
            if not lacking or _is_online(BACKBONES[lacking[0]]):
                return []
        self._names = [name for name in self._names if name not in lacking]
        return lacking

    def _fetch(self, source: str) -> Pretrained:
        with self._timed():
            found = fetch_weights(source, self._say)
        return self._fetched.setdefault(found.backbone, found)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self.seconds += (spent := time.monotonic() - started)
            self.on_fetch(spent)


def _cached(backbone: Backbone) -> Path | None:
    import huggingface_hub as hub

    found = hub.try_to_load_from_cache(backbone.repository, HUB_FILE, revision=backbone.revision)
    return Path(found) if isinstance(found, str) else None


def _is_online(backbone: Backbone) -> bool:
    """Ask the hub once. With no network, a download would keep trying for half a minute."""
    import huggingface_hub as hub

    try:
        url = hub.hf_hub_url(backbone.repository, HUB_FILE, revision=backbone.revision)
        hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
    except Exception as error:  # the hub passes on the errors of whichever HTTP client it uses
        return getattr(getattr(error, "response", None), "status_code", 0) in _BUSY
    return True


def _download(backbone: Backbone, say: Callable[[str], None]) -> Path:
    """Return the cached file if it is whole, with no use of the network, or else download it."""
    import huggingface_hub as hub

    if (cached := _cached(backbone)) and _digest(cached) == backbone.sha256:
        return cached
    by_hand = f"fetch {HUB_FILE} from {backbone.source} elsewhere and give its path to --pretrained"
    say(f"Downloading {backbone.repository} from the Hugging Face hub. That time is not counted.")
    try:
        options: dict[str, Any] = {"revision": backbone.revision, "force_download": bool(cached)}
        found = Path(hub.hf_hub_download(backbone.repository, HUB_FILE, **options))
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _OF_THE_DISK:
            raise InputError(
                f"Cannot write to the cache of weights, {hub.constants.HF_HUB_CACHE}: "
                f"{error.strerror}. Set HF_HOME to a writable folder with enough room."
            ) from error
        damage = f"Its copy, {cached.resolve()}, is damaged. " if cached else ""
        raise InputError(
            f"{backbone.repository} could not be downloaded ({type(error).__name__}). {damage}"
            f"Check the network, or {by_hand}."
        ) from error
    if _digest(found) != backbone.sha256:
        raise InputError(
            f"The download of {backbone.repository} is damaged. Try again, or {by_hand}."
        )
    return found


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
