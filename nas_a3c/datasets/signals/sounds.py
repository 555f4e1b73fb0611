"""WAV, FLAC, Ogg and MP3 files, as samples from -1 to 1."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import soundfile

from nas_a3c.datasets.signals.recording import Recording, Unreadable
from nas_a3c.datasets.trees import ZIP_DAMAGE, DiskTree, Tree

_BLOCK_VALUES = 2**16
_UNKNOWN = 0x7FF00000
"""A program that writes to a pipe gives a length of at least this in the header."""


def read_sound(tree: Tree, name: str) -> Iterator[Recording]:
    """Read only the file's header. The samples are read when they are asked for."""

    def blocks() -> Iterator[np.ndarray]:
        with _opened(tree, name) as sound:
            left, size = steps, _BLOCK_VALUES // width
            while left > 0 and len(block := sound.read(size, "float32", always_2d=True)):
                if not np.isfinite(block).all():
                    raise Unreadable("it has NaN or infinite samples")
                left -= len(block)
                yield block
        if left > 0:
            raise Unreadable("it ends before its header says that it does")

    with _opened(tree, name) as sound:
        steps, width, rate = sound.frames, sound.channels, sound.samplerate
        sizes = re.search(r"data : (\d+) \(should be (\d+)\)", sound.extra_info)
        if sound.format == "MP3":  # Its header may only estimate the length.
            steps = sum(iter(lambda: len(sound.read(_BLOCK_VALUES, "int16")), 0))
    if not steps or steps >= 2**62:
        raise Unreadable("its header gives no length. Convert it again, as with ffmpeg")
    if sizes and int(sizes[2]) / 0.9 < int(sizes[1]) < _UNKNOWN:
        raise Unreadable(f"it is cut off after {sizes[2]} of the {sizes[1]} bytes in its header")
    yield Recording(steps, width, blocks, rate)


@contextmanager
def _opened(tree: Tree, name: str) -> Iterator[soundfile.SoundFile]:
    try:
        with tree.open(name) as file:
            # Given a descriptor, which it closes, libsndfile need not call Python for each read.
            source = os.dup(file.fileno()) if isinstance(tree, DiskTree) else file
            with soundfile.SoundFile(source) as sound:
                yield sound
    except FileNotFoundError as error:
        raise Unreadable("no such file") from error
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise Unreadable(f"it is no sound that can be read: {cause}") from error
    except (OSError, *ZIP_DAMAGE) as error:
        raise Unreadable(f"it cannot be read: {error}") from error
