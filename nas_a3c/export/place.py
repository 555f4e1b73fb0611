"""What an export may replace: only an earlier one, and only once it is whole."""

import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nas_a3c.errors import InputError
from nas_a3c.export.card import SAVED_MODEL_CARD, read_card
from nas_a3c.files import atomic, clear_partials, partial_beside

_SAVED_MODEL_ENTRIES = {"saved_model.pb", "fingerprint.pb", "variables", "assets", "assets.extra"}
_CODE = (".py", ".h")
_OPENING = re.compile(r'(?:"""|/\* )An? [\w\' ]+, (?:found|written) by nas-a3c(?: \((\w+)\))?\.')
"""The first words of exported code, with any checksum of the rest."""


def check_place(output: Path, force: bool) -> None:
    if not output.parent.is_dir():
        raise InputError(f"The folder {output.parent} does not exist. Create it first.")
    if not os.access(output.parent, os.W_OK):
        raise InputError(f"The folder {output.parent} is read-only. Choose another.")
    if output.suffix:
        if output.is_dir():
            raise InputError(f"{output} is a folder. Choose another name for the file.")
    elif output.resolve() == Path.cwd():
        raise InputError("A SavedModel cannot replace the current folder. Name a new one.")
    elif output.exists() and not _is_saved_model_or_empty(output):
        raise InputError(
            f"{output} exists and holds something other than a SavedModel. Name a new folder, "
            "or a file that ends with .keras, .onnx, .tflite or .py."
        )
    if output.exists() and not force and not _loses_nothing(output):
        raise InputError(
            f"{output} exists, and is not an earlier export as nas-a3c wrote it. "
            "Choose another name, or add --force to replace it."
        )


def _is_saved_model_or_empty(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    entries = {entry.name for entry in folder.iterdir()}
    return not entries or ("saved_model.pb" in entries and entries <= _SAVED_MODEL_ENTRIES)


def _loses_nothing(path: Path) -> bool:
    """Tell whether the path is empty, or is an export that nobody has worked on."""
    if path.is_dir():
        extras = list((path / SAVED_MODEL_CARD).parent.glob("*"))
        return extras == [path / SAVED_MODEL_CARD] or not any(path.iterdir())
    if not path.stat().st_size:
        return True
    if path.suffix in _CODE:
        text = path.read_text("utf-8", "replace")
        found = _OPENING.match(text)
        return found is not None and found[1] in (None, _checksum(text))
    try:
        return bool(read_card(path))
    except InputError:
        return False


def _checksum(code: str) -> str:
    return format(zlib.crc32(code.partition("\n")[2].encode()), "08x")


@contextmanager
def aside(output: Path) -> Iterator[Path]:
    """Yield a path to write to. It replaces `output` only if the block succeeds."""
    with (atomic if output.suffix else _atomic_folder)(output) as partial:
        yield partial
        if output.suffix in _CODE:  # People edit code, and then it is theirs.
            code = partial.read_text("utf-8")
            partial.write_text(code.replace("nas-a3c", f"nas-a3c ({_checksum(code)})", 1), "utf-8")
    clear_partials(output.parent)


@contextmanager
def _atomic_folder(output: Path) -> Iterator[Path]:
    output = output.resolve()
    new, old = partial_beside(output), partial_beside(output)
    try:
        yield new
        # No system renames one full folder over another in a single step.
        if output.exists():
            output.rename(old)
        new.rename(output)
    finally:
        if old.exists() and not output.exists():
            old.rename(output)
        for folder in (new, old):
            shutil.rmtree(folder, ignore_errors=True)
