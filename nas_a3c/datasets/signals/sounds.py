"""WAV, FLAC and Ogg files, as samples from -1 to 1."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import soundfile

from nas_a3c.datasets.signals.recording import MOST_CHANNELS, Recording, Unreadable
from nas_a3c.datasets.trees import ZIP_DAMAGE, Tree

_BLOCK_VALUES = 2**16


def read_sound(tree: Tree, name: str) -> list[Recording]:
    """Reads only the file's header. Its samples are read when they are asked for."""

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
    if not steps:
        raise Unreadable("it holds no samples")
    if width > MOST_CHANNELS:
        raise Unreadable(f"it has {width:,} channels, and the limit is {MOST_CHANNELS}")
    return [Recording(steps, width, blocks, rate)]


@contextmanager
def _opened(tree: Tree, name: str) -> Iterator[soundfile.SoundFile]:
    try:
        with tree.open(name) as file, soundfile.SoundFile(file) as sound:
            yield sound
    except FileNotFoundError as error:
        raise Unreadable("no such file") from error
    except soundfile.LibsndfileError as error:
        raise Unreadable(
            f"it is no sound that can be read: {error.error_string.rstrip('.')}"
        ) from error
    except (OSError, *ZIP_DAMAGE) as error:
        raise Unreadable(f"it cannot be read: {error}") from error
