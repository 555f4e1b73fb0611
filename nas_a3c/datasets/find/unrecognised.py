"""Why no convention fits a tree, and what would make one fit."""

from collections import Counter

from nas_a3c.datasets import formats
from nas_a3c.datasets.find import vocabulary
from nas_a3c.datasets.find.layout import by_top_folder
from nas_a3c.datasets.find.patterns import LABEL_EXAMPLE
from nas_a3c.datasets.listing import some
from nas_a3c.datasets.trees import Tree, inputs_in
from nas_a3c.errors import InputError


def explain(tree: Tree) -> InputError:
    images = inputs_in(tree)
    lack = f"{tree.path} has {'no class folders' if images else 'no images or recordings'}"
    unread = {name: advice for name in tree.names if (advice := formats.advice_on(name))}
    if unread:
        ((advice, _),) = Counter(unread.values()).most_common(1)
        example = next(name for name in unread if unread[name] == advice)
        return InputError(f"{lack} that can be read. It has {example}, but {advice}.")
    kinds = (*formats.TABLE_SUFFIXES, ".npz", ".zip")
    if sources := [
        name for name in tree.names if formats.has_suffix(name, kinds) and name not in images
    ]:
        return InputError(f"{lack}. Pass the file to use as --dataset: {some(sources)}.")
    if not images:
        others = f", only {some(tree.names, 3)}" if tree.names else ""
        return InputError(
            f"{lack}{others}. Give JPEG, PNG, BMP, GIF, TIFF, WebP or PPM files with their "
            "extensions; WAV, FLAC or Ogg files; CSV logs; or arrays in an .npz."
        )
    top, *more = by_top_folder(images)
    if top and not (more or vocabulary.is_container(top) or vocabulary.split_word(top) is not None):
        lack = f"{tree.path} has only one class, '{top}'"
    return InputError(
        f"{lack}, so nothing labels files such as {images[0]}. Put each class's files in a "
        "sub-folder, or list file names and labels in a CSV file. If the labels are in the names, "
        f"say where, as in {LABEL_EXAMPLE}."
        + " If they are in a column, name it with --label-column."
        * tree.medium.holds("a.csv")
    )
