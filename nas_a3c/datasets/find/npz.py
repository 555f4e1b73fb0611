"""Which arrays of `.npz` and `.npy` files hold the inputs and labels of which split."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from nas_a3c.datasets.arrays import Part, group_ids, list_parts
from nas_a3c.datasets.dataset import SPLITS
from nas_a3c.datasets.decode.stacks import Stored, arrays_in
from nas_a3c.datasets.find import vocabulary
from nas_a3c.datasets.find.layout import Options, groups_note, stem
from nas_a3c.datasets.formats import ARRAY_SUFFIXES, has_suffix
from nas_a3c.datasets.listing import TEST, TRAIN, Listing, encode_groups, some
from nas_a3c.datasets.trees import Tree
from nas_a3c.errors import InputError

_INPUTS = ("x", "images", "image", "imgs", "inputs", "features", "data")
_LABELS = ("y", "labels", "label", "targets", "target")
_NAMES = ("classes", "classnames", "labelnames", "names")
"""The usual names of arrays are each listed in the order of preference."""


@dataclass(frozen=True, eq=False)
class _Array:
    title: str
    kind: str
    """The array's name without the split, such as x or labels."""
    split: int
    open: Callable[[], Stored]

    @property
    def labels_title(self) -> str:
        return self.title.lower().replace(self.kind, "y" if self.kind == "x" else "labels", 1)


def array_files(tree: Tree, deep: bool = False) -> list[str]:
    """Return one data set's files: a single .npz, one for each split, or .npy files."""
    found = [n for n in tree.names if has_suffix(n, ARRAY_SUFFIXES) and (deep or "/" not in n)]
    packed = [stem(name) for name in found if has_suffix(name, (".npz",))]
    is_one_set = len(packed) < 2 or len(vocabulary.named_splits(packed)) == len(packed)
    return found if is_one_set or deep else []


def holds_inputs(name: str) -> bool:
    return _parse(name)[0] in _INPUTS


def read_arrays(tree: Tree, files: Sequence[str], title: str, options: Options) -> Listing:
    place = str(tree.path / files[0] if len(files) == 1 else tree.path)
    arrays = _arrays(tree, files)
    parts, used, notes = {}, list[_Array | None](), []
    for split, name in enumerate(SPLITS):
        inputs, labels = _pair([array for array in arrays if array.split == split], place)
        if inputs and not labels and split != TEST:
            raise InputError(f"{place} has {inputs.title} but no {inputs.labels_title}. Add it.")
        if not inputs and split == TRAIN:
            raise InputError(
                f"{place} holds {some([array.title for array in arrays], 10) or 'nothing'}. Save "
                "the arrays as x and y, or as x_train and y_train: "
                "numpy.savez(file, x=images, y=labels)."
            )
        if inputs and labels:
            parts[split] = Part(inputs.open(), labels.open().whole(), f"inputs in {inputs.title}")
            used += [inputs, labels]
            notes.append(f"{inputs.title} and {labels.title} are {name}")
    naming = _preferred(arrays, _NAMES)
    names = naming.open().whole().ravel().astype(str).tolist() if naming else []
    listing = list_parts(title, parts, options, names).noting(f"Arrays: {'; '.join(notes)}")
    found, ids = _group_arrays(arrays, parts, options, place), list[str | None]()
    for split, part in parts.items():
        ids += group_ids(found[split].open().whole()) if split in found else [None] * part.count
    if found and (note := groups_note(next(iter(found.values())).kind, ids, options)):
        listing = replace(listing, groups=encode_groups(ids)).noting(note)
    used += [*found.values(), naming if listing.label_names else None]
    if unused := some([array.title for array in arrays if array not in used], 8):
        return listing.warning(f"Ignored arrays that are no pair of inputs and labels: {unused}.")
    return listing


def _arrays(tree: Tree, files: Sequence[str]) -> list[_Array]:
    found = []
    for file in files:
        several = len(files) > 1 and has_suffix(file, (".npz",))
        for name, opener in arrays_in(tree, file).items():
            kind, word = _parse(name)
            title = f"{name} of {file}" if several else name
            found.append((title, kind, word or (stem(file) if several else ""), opener))
    splits = vocabulary.mentioned_splits(word for _, _, word, _ in found)
    return [_Array(name, kind, splits.get(word, TRAIN), how) for name, kind, word, how in found]


def _parse(name: str) -> tuple[str, str]:
    """Part a name such as x_train, trainX or train_set_x into its kind and its split."""
    text = vocabulary.plain(name)
    for word in sorted(vocabulary.SPLIT_WORDS, key=len, reverse=True):
        for spelled in (f"{word}set", word):
            if text != spelled and text.startswith(spelled):
                return text.removeprefix(spelled), word
            if text != spelled and text.endswith(spelled):
                return text.removesuffix(spelled), word
    return text, ""


def _pair(arrays: list[_Array], place: str) -> tuple[_Array | None, _Array | None]:
    if not (inputs := _preferred(arrays, _INPUTS)):
        return None, None
    rivals = [array for array in arrays if array.kind in (inputs.kind, *_INPUTS[:2])]
    if len(rivals) > 1:
        raise InputError(f"{place} has both {rivals[0].title} and {rivals[1].title}. Keep one.")
    spelled_alike = (array for array in arrays if array.title.lower() == inputs.labels_title)
    return inputs, next(spelled_alike, None) or _preferred(arrays, _LABELS)


def _preferred(arrays: list[_Array], kinds: Sequence[str]) -> _Array | None:
    return next((array for kind in kinds for array in arrays if array.kind == kind), None)


def _group_arrays(
    arrays: list[_Array], parts: dict[int, Part], options: Options, place: str
) -> dict[int, _Array]:
    """Return each split's array that --group names, or that is named for a subject or the like."""
    if options.ignores_groups:
        return {}
    name = options.group or vocabulary.group_title([array.kind for array in arrays])
    own = (e for e in arrays if e.kind == vocabulary.plain(name or "") and e.split in parts)
    found = {e.split: e for e in own if math.prod(e.open().shape) == parts[e.split].count}
    if options.group_by and (lacking := sorted(parts.keys() - found.keys())):
        raise InputError(
            f"--group needs an array '{name}' in {place}, "
            f"with a value for each of the {parts[lacking[0]].title}."
        )
    return found
