"""Finding pretrained weights and checking them, before any slow work."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from nas_a3c.errors import InputError
from nas_a3c.space.backbone import resnet18_convolutions

HUB_NAME = "resnet18"
HUB_REPOSITORY = "timm/resnet18.a1_in1k"
HUB_FILE = "model.safetensors"
NORM_PARTS = ("weight", "bias", "running_mean", "running_var")

_FLOATS = ("F16", "F32", "F64")
_FIX = (
    f"Use --pretrained {HUB_NAME} to download the weights, or give the path of a copy of "
    f"{HUB_FILE} from https://huggingface.co/{HUB_REPOSITORY}"
)


def fetch_weights(source: str) -> Path:
    """A checked ResNet-18 file: the hub's for "resnet18", else the one at this path."""
    path = _download() if source == HUB_NAME else Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"The pretrained weights {path} are not a file. {_FIX}")
    _check(path)
    return path


def tensor_shapes() -> dict[str, tuple[int, ...]]:
    """The tensors that the backbone reads, in PyTorch's layout."""
    shapes: dict[str, tuple[int, ...]] = {}
    for each in resnet18_convolutions():
        shapes[f"{each.name}.weight"] = (each.outputs, each.inputs, each.kernel, each.kernel)
        shapes |= {f"{each.norm}.{part}": (each.outputs,) for part in NORM_PARTS}
    return shapes


def _download() -> Path:
    import huggingface_hub

    # The cache comes first, so that a second search neither needs nor waits for the network.
    cached = huggingface_hub.try_to_load_from_cache(HUB_REPOSITORY, HUB_FILE)
    if isinstance(cached, str):
        return Path(cached)
    try:
        # With no network, this fails at once, where the download would retry for half a minute.
        huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(HUB_REPOSITORY, HUB_FILE))
        return Path(huggingface_hub.hf_hub_download(HUB_REPOSITORY, HUB_FILE))
    except Exception as error:  # the hub passes on the errors of whichever HTTP client it uses
        raise InputError(
            f"{HUB_REPOSITORY} could not be downloaded ({type(error).__name__}). Check the "
            f"network, or fetch {HUB_FILE} from https://huggingface.co/{HUB_REPOSITORY} on "
            "another machine and give its path to --pretrained."
        ) from error


def _check(path: Path) -> None:
    try:
        with safe_open(path, framework="numpy") as file:
            tensors = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            found = {name: (tuple(t.get_shape()), t.get_dtype()) for name, t in tensors.items()}
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} cannot be read as a safetensors file. {_FIX}") from error
    # A ResNet-34 holds every tensor of a ResNet-18, and would load as nonsense.
    if "layer1.2.conv1.weight" in found:
        raise InputError(f"{path} holds a deeper network than ResNet-18. {_FIX}")
    for name, shape in tensor_shapes().items():
        if name not in found or found[name][0] != shape:
            raise InputError(f"{path} is not a ResNet-18: it has no {name} of {shape}. {_FIX}")
        if found[name][1] not in _FLOATS:
            raise InputError(f"{path} holds {found[name][1]} numbers, not 32-bit floats. {_FIX}")
