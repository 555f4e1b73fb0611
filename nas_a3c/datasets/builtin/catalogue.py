"""The built-in sets: their classes, the files that they are published in, and their readers."""

import gzip
import pickletools
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

Labelled = tuple[np.ndarray, np.ndarray]
DAMAGE = (OSError, EOFError, ValueError, LookupError, tarfile.TarError, zipfile.error, zlib.error)
"""These readers raise one of these on a file that is not what its name says."""


def read_npz(paths: Sequence[Path]) -> tuple[Labelled, Labelled]:
    with np.load(paths[0], allow_pickle=False) as arrays:
        return (arrays["x_train"], arrays["y_train"]), (arrays["x_test"], arrays["y_test"])


def read_idx(paths: Sequence[Path]) -> tuple[Labelled, Labelled]:
    train_images, train_labels, test_images, test_labels = map(_idx_array, paths)
    return (train_images, train_labels), (test_images, test_labels)


def idx_labels_begin(expected: tuple[int, ...], paths: Sequence[Path]) -> bool:
    try:
        return tuple(_idx_array(paths[1])[: len(expected)].tolist()) == expected
    except DAMAGE:
        return False


def read_cifar(
    paths: Sequence[Path], batches: Sequence[str], label_bytes: int
) -> tuple[Labelled, Labelled]:
    """Read batch files or their archive. `batches` are their stems, with the test batch last."""
    found = {}
    if len(paths) == 1:
        with tarfile.open(paths[0], "r|gz") as archive:
            for member in archive:
                name = Path(member.name)
                if name.stem in batches and (file := archive.extractfile(member)):
                    found[name.stem] = _cifar_batch(file.read(), name.suffix, label_bytes)
    else:
        found = {e.stem: _cifar_batch(e.read_bytes(), e.suffix, label_bytes) for e in paths}
    *train, test = (found[batch] for batch in batches)
    images, labels = map(np.concatenate, zip(*train, strict=True))
    return (images, labels), test


def _idx_array(path: Path) -> np.ndarray:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if content[:3] != b"\0\0\x08":
        raise ValueError("not an IDX file of bytes")
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def _cifar_batch(content: bytes, suffix: str, label_bytes: int) -> Labelled:
    if suffix == ".bin":
        records = np.frombuffer(content, np.uint8).reshape(-1, label_bytes + 3 * 32 * 32)
        pixels, labels = records[:, label_bytes:], records[:, label_bytes - 1]
    else:
        pixels, labels = _scan_pickle(content)
    return pixels.reshape(len(labels), 3, 32, 32).transpose(0, 2, 3, 1), labels


def _scan_pickle(content: bytes) -> Labelled:
    """Pick pixels and labels out of a pickle's opcodes, without running any of them.

    Keras's cache holds this version. The pixels are its one long string, and the labels are the
    integers that follow their key.
    """
    pixels, labels, in_labels = b"", [], False
    for opcode, argument, _ in pickletools.genops(content):
        if isinstance(argument, str | bytes):
            text = argument.encode("latin-1") if isinstance(argument, str) else argument
            pixels = max(pixels, text, key=len)
            in_labels = text in (b"labels", b"fine_labels")
        elif in_labels and opcode.name.startswith(("INT", "BININT")):
            labels.append(argument)
    return np.frombuffer(pixels, np.uint8), np.array(labels)


@dataclass(frozen=True)
class Layout:
    """Files that hold a whole set, if they lie together in any one of `folders`."""

    files: tuple[str, ...]
    folders: tuple[str, ...]
    read: Callable[[Sequence[Path]], tuple[Labelled, Labelled]]
    recognise: Callable[[Sequence[Path]], bool] = lambda paths: True


@dataclass(frozen=True)
class Published:
    classes: tuple[str, ...]
    image_shape: tuple[int, ...]
    counts: tuple[int, int]
    """The numbers of training and test images."""
    mirror: bool
    layouts: tuple[Layout, ...]
    checksums: Mapping[str, str]
    """The SHA-256 of each file to download, by its name, as `keras.datasets` has them."""


_MNIST_CHECKSUM = "731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1"
_CIFAR10_CHECKSUM = "6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce"
_CIFAR100_CHECKSUM = "85cd44d02ba6437773c5bbd22e183051d648de2e7d6b014e1ef29b855ba677a7"
_FASHION_CHECKSUMS = {
    "train-images-idx3-ubyte": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
    "train-labels-idx1-ubyte": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
    "t10k-images-idx3-ubyte": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
    "t10k-labels-idx1-ubyte": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
}
_FASHION_CLASSES = "T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot"
_CIFAR10_CLASSES = "airplane automobile bird cat deer dog frog horse ship truck"
_CIFAR100_CLASSES = """
    apple aquarium_fish baby bear beaver bed bee beetle bicycle bottle bowl boy bridge bus butterfly
    camel can castle caterpillar cattle chair chimpanzee clock cloud cockroach couch crab crocodile
    cup dinosaur dolphin elephant flatfish forest fox girl hamster house kangaroo keyboard lamp
    lawn_mower leopard lion lizard lobster man maple_tree motorcycle mountain mouse mushroom
    oak_tree orange orchid otter palm_tree pear pickup_truck pine_tree plain plate poppy porcupine
    possum rabbit raccoon ray road rocket rose sea seal shark shrew skunk skyscraper snail snake
    spider squirrel streetcar sunflower sweet_pepper table tank telephone television tiger tractor
    train trout tulip turtle wardrobe whale willow_tree wolf woman worm
"""


def _idx_layouts(first_labels: tuple[int, ...], *folders: str) -> tuple[Layout, ...]:
    """MNIST and Fashion-MNIST have the same file names. Outside its own folder, labels tell."""
    read, recognise = read_idx, partial(idx_labels_begin, first_labels)
    layouts = list[Layout]()
    for suffix in (".gz", ""):
        files = tuple(name + suffix for name in _FASHION_CHECKSUMS)
        layouts += [Layout(files, folders, read), Layout(files, ("",), read, recognise)]
    return tuple(layouts)


def _cifar_layouts(
    stem: str, binary: str, python: str, batches: tuple[str, ...], label_bytes: int
) -> tuple[Layout, ...]:
    read = partial(read_cifar, batches=batches, label_bytes=label_bytes)
    own = stem.replace("-", "")
    # Keras has unpacked the archive to each of these, depending on its version.
    unpacked = (python, f"{python}/{python}", f"{python}-target/{python}", f"{own}/{python}")
    return (
        Layout(tuple(f"{batch}.bin" for batch in batches), (binary, f"{own}/{binary}"), read),
        Layout(batches, unpacked, read),
        Layout((f"{stem}-binary.tar.gz",), ("", own), read),
        Layout((f"{stem}-python.tar.gz",), ("", own), read),
    )


CATALOGUE = {
    "mnist": Published(
        classes=tuple("0123456789"),
        image_shape=(28, 28),
        counts=(60_000, 10_000),
        mirror=False,
        layouts=(
            Layout(("mnist.npz",), ("", "mnist"), read_npz),
            *_idx_layouts((5, 0, 4, 1, 9), "mnist", "MNIST", "MNIST/raw"),
        ),
        checksums={"mnist.npz": _MNIST_CHECKSUM},
    ),
    "fashion-mnist": Published(
        classes=tuple(_FASHION_CLASSES.split(",")),
        image_shape=(28, 28),
        counts=(60_000, 10_000),
        mirror=True,
        layouts=_idx_layouts(
            (9, 0, 0, 3, 0), "fashion-mnist", "fashion_mnist", "fashion", "FashionMNIST/raw"
        ),
        checksums={f"{name}.gz": checksum for name, checksum in _FASHION_CHECKSUMS.items()},
    ),
    "cifar10": Published(
        classes=tuple(_CIFAR10_CLASSES.split()),
        image_shape=(32, 32, 3),
        counts=(50_000, 10_000),
        mirror=True,
        layouts=_cifar_layouts(
            "cifar-10",
            binary="cifar-10-batches-bin",
            python="cifar-10-batches-py",
            batches=(*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"),
            label_bytes=1,
        ),
        checksums={"cifar-10-python.tar.gz": _CIFAR10_CHECKSUM},
    ),
    "cifar100": Published(
        classes=tuple(_CIFAR100_CLASSES.split()),
        image_shape=(32, 32, 3),
        counts=(50_000, 10_000),
        mirror=True,
        layouts=_cifar_layouts(
            "cifar-100",
            binary="cifar-100-binary",
            python="cifar-100-python",
            batches=("train", "test"),
            label_bytes=2,
        ),
        checksums={"cifar-100-python.tar.gz": _CIFAR100_CHECKSUM},
    ),
}
