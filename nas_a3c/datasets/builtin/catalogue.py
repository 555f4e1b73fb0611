"""The built-in sets: their classes, the layouts they are found in, and their downloads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nas_a3c.datasets.builtin import formats


@dataclass(frozen=True)
class Layout:
    """Files that hold a whole set, if they lie together in any one of `folders`."""

    files: tuple[str, ...]
    folders: tuple[str, ...]
    read: Callable[[Sequence[Path]], tuple[formats.Labelled, formats.Labelled]]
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
    read, recognise = formats.read_idx, partial(formats.idx_labels_begin, first_labels)
    layouts = []
    for suffix in (".gz", ""):
        files = tuple(name + suffix for name in _FASHION_CHECKSUMS)
        layouts += [Layout(files, folders, read), Layout(files, ("",), read, recognise)]
    return tuple(layouts)


def _cifar_layouts(
    stem: str, binary: str, python: str, batches: tuple[str, ...], label_bytes: int
) -> tuple[Layout, ...]:
    read = partial(formats.read_cifar, batches=batches, label_bytes=label_bytes)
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
            Layout(("mnist.npz",), ("", "mnist"), formats.read_npz),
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
