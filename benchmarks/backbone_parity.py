"""Compare each Keras backbone with its publisher's implementation, on the real weights.

    python benchmarks/backbone_parity.py --torch-python OTHER_ENV/bin/python [PHOTO_FOLDER]

PyTorch runs in a process of its own, whose environment needs `pip install timm transformers`.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

SHAPES = ((224, 224, 3), (99, 130, 3), (28, 28, 1))
"""The usual size; odd sides, where padding rules differ; and small grey images."""
IMAGES = 4
TOLERANCE = 1e-3


def load_images(folder: Path | None, shape: tuple[int, int, int]) -> np.ndarray:
    if folder is None:
        return np.random.default_rng(0).integers(0, 256, (IMAGES, *shape), dtype=np.uint8)
    photos = map(Image.open, sorted(folder.rglob("*.jpg"))[:IMAGES])
    mode = "L" if shape[2] == 1 else "RGB"
    return np.stack([np.reshape(p.convert(mode).resize(shape[1::-1]), shape) for p in photos])


def run_torch(exchange: Path, repositories: list[str]) -> None:
    """Replace the images in the file with each network's last features."""
    import timm
    import torch

    cases, outputs = dict(np.load(exchange)), {}
    for repository in repositories:
        if is_timms := repository.startswith("timm/"):
            model = timm.create_model(f"hf-hub:{repository}", pretrained=True).eval()
        else:
            import transformers

            model = transformers.AutoModel.from_pretrained(repository).eval()
        for case, images in cases.items():
            pixels = (
                images / 255 - timm.data.IMAGENET_DEFAULT_MEAN
            ) / timm.data.IMAGENET_DEFAULT_STD
            pixels = torch.tensor(pixels).float().permute(0, 3, 1, 2)
            with torch.no_grad():
                if is_timms:
                    features = model.forward_features(pixels).permute(0, 2, 3, 1)
                else:
                    features = model(pixels, output_hidden_states=True).hidden_states[-1][
                        :, :, None
                    ]
            outputs[f"{Path(repository).name} {case}"] = features.numpy()
    np.savez(exchange, **outputs)
    used = filter(None, map(sys.modules.get, ("timm", "transformers", "torch")))
    print(*(f"{each.__name__} {each.__version__}" for each in used))


def compare(torch_python: str, folder: Path | None, names: list[str] | None) -> float:
    """Print a table, and return the largest difference."""
    from nas_a3c.backbones.catalogue import BACKBONES
    from nas_a3c.backbones.pretrained import fetch_weights
    from nas_a3c.evaluator.builder import assemble
    from nas_a3c.layers.blocks import Section
    from nas_a3c.layers.ends import Chain

    chosen = {name: BACKBONES[name] for name in names or BACKBONES}
    cases = {"x".join(map(str, shape)): load_images(folder, shape) for shape in SHAPES}
    with tempfile.TemporaryDirectory() as scratch:
        exchange = Path(scratch, "arrays.npz")
        np.savez(exchange, **cases)
        repositories = [each.repository for each in chosen.values()]
        subprocess.run([torch_python, __file__, "--run-torch", exchange, *repositories], check=True)
        expected = dict(np.load(exchange))
    worst = 0.0
    print("| Backbone | Input | Largest output | Largest difference |\n|" + " --- |" * 4)
    for name, backbone in chosen.items():
        stages = Section("backbone", Chain(tuple(backbone.family.stages())))
        for case, images in cases.items():
            model = assemble([stages], images.shape[1:]).model
            weights = fetch_weights(name).layer_weights(images.shape[1:])
            for layer in model.layers:
                layer.set_weights(weights.get(layer.name, []))
            theirs = expected[f"{Path(backbone.repository).name} {case}"]
            difference = np.abs(np.asarray(model(images.astype("float32"))) - theirs).max()
            print(f"| {name} | {case} | {np.abs(theirs).max():.1f} | {difference:.1e} |")
            worst = max(worst, difference)
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", nargs="?", type=Path, help="a folder of JPEGs; else noise")
    parser.add_argument("--torch-python", default=sys.executable)
    parser.add_argument("--only", nargs="+", help="the names of some backbones")
    parser.add_argument("--run-torch", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run_torch:
        run_torch(Path(options.run_torch[0]), options.run_torch[1:])
        return
    sys.exit(int(compare(options.torch_python, options.photos, options.only) > TOLERANCE))


if __name__ == "__main__":
    main()
