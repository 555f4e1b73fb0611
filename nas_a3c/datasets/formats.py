"""What a file's name says about its format, and what to do about the formats that are not read."""

from dataclasses import dataclass

_IMAGES = ".jpg .jpeg .jpe .jfif .png .bmp .gif .tif .tiff .webp .ppm .pgm .pbm"
# Listed although they cannot be read, so that a phone's photos are named rather than overlooked.
_PHONES = ".heic .heif .avif"
IMAGE_SUFFIXES = tuple(f"{_IMAGES} {_PHONES}".split())
TABLE_SUFFIXES = (".csv", ".tsv")
TEXT_SUFFIXES = (*TABLE_SUFFIXES, ".tab", ".txt", ".dat", ".log")
"""Such a file is read as a table if the user, its place or its numbers show that it is one."""
ARRAY_SUFFIXES = (".npz", ".npy")

_OTHER_PICTURES = {
    ".dcm .dicom .ima": "DICOM is not read; convert it to 16-bit PNG, as with pydicom",
    ".nii .nii.gz": "NIfTI is not read; save slices as PNG or in an .npz, as with nibabel",
    _PHONES: "HEIC and AVIF are not read; convert them to JPEG",
    ".jp2 .jxl .exr .fits .svs .mha .nrrd .dng .cr2 .nef .arw": (
        "this format is not read; convert it to PNG or TIFF"
    ),
}
_ADVICE = _OTHER_PICTURES | {
    ".parquet .arrow": "Parquet and Arrow are not read; save the images as files, with a CSV",
    ".xlsx .xls .xlsm .ods": "a spreadsheet is not read; save it as CSV",
    ".jsonl": "JSON Lines is not read; save the file names and labels as CSV",
    ".h5 .hdf5 .mat .pkl .pt .tfrecord": "this format is not read; save the arrays in an .npz",
    ".m4a .aac .wma": "this format is not read; convert it to WAV or FLAC, as with ffmpeg",
    ".tar .tar.gz .tgz .7z .rar": "this kind of archive is not read; unpack it",
}


def has_suffix(name: str, suffixes: tuple[str, ...]) -> bool:
    return name.lower().endswith(suffixes)


@dataclass(frozen=True)
class Medium:
    """The kind of file that a data set's inputs are."""

    noun: str
    suffixes: tuple[str, ...]
    unread: tuple[str, ...] = ()
    """The formats of this kind that are known, and not read."""
    lists: frozenset[str] = frozenset()
    """The base names of the tables that list logs, and are none themselves."""

    @property
    def is_logs(self) -> bool:
        return ".csv" in self.suffixes

    def holds(self, name: str) -> bool:
        return has_suffix(name, self.suffixes) and name.rpartition("/")[2] not in self.lists

    def may_hold(self, name: str) -> bool:
        """Tell whether a file is of this kind, even if its format is not read."""
        return self.holds(name) or has_suffix(name, self.unread)


PICTURES = Medium("image", IMAGE_SUFFIXES, tuple(" ".join(_OTHER_PICTURES).split()))
_SOUNDS = (".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3")
SOUNDS = Medium("recording", _SOUNDS, unread=(".m4a", ".aac", ".wma"))
LOGS = Medium("recording", (*TEXT_SUFFIXES, ".npy"))
SERIES_SUFFIXES = (*TEXT_SUFFIXES, ".ts")


def advice_on(name: str) -> str | None:
    return next((text for own, text in _ADVICE.items() if has_suffix(name, (*own.split(),))), None)
