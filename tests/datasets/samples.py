"""Small data sets whose every pixel and label is known."""

import numpy as np
from PIL import Image

from nas_a3c import datasets
from nas_a3c.datasets.batches import batches
from nas_a3c.datasets.decode.images import FilePixels, UnreadableImage
from nas_a3c.datasets.trees import DiskTree
from nas_a3c.inputs import InputSpec


def load(source, side=64, **options):
    settings = datasets.DataSettings(**options)
    return datasets.load(source, settings, default_side=lambda count: side)


def read_image(path, shape, resize="stretch", pixel_range=None):
    """A file's pixels as `predict` hands them to a model."""
    inputs = InputSpec(shape, resize=resize, pixel_range=pixel_range)
    (batch,) = batches(FilePixels(DiskTree(path.parent), [path.name]), inputs)
    for _, reason in batch.unreadable:
        raise UnreadableImage(path, reason)
    return batch.inputs[0]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def write_images(root, names, shape=(8, 8, 3), seed=0):
    """Save a different lossless image under each name, and return their pixels by name."""
    pixels = dict(zip(names, noise(len(names), *shape, seed=seed), strict=True))
    for name, image in pixels.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(root / name, "PNG")
    return pixels


def class_files(classes=("cat", "dog"), each=5, prefix=""):
    return [f"{prefix}{label}/{number}.png" for label in classes for number in range(each)]


def splits_of(dataset):
    return dataset.train, dataset.validation, dataset.test


def rows(dataset):
    """Every image's name, pixels and class."""
    for split in splits_of(dataset):
        for name, image, label in zip(split.names, split.images, split.labels, strict=True):
            yield name, image, dataset.classes[label]


def assert_holds(dataset, pixels, label_of):
    assert sorted(name for name, _, _ in rows(dataset)) == sorted(pixels)
    for name, image, label in rows(dataset):
        np.testing.assert_array_equal(image, pixels[name].reshape(dataset.input_shape))
        assert label == label_of(name)


def assert_holds_arrays(dataset, images, labels):
    pixels = {str(index): image for index, image in enumerate(images)}
    assert_holds(dataset, pixels, lambda name: str(labels[int(name)]))
