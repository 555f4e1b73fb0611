"""The words that people name splits, containers and masks by."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache

from nas_a3c.datasets.listing import TEST, TRAIN, VALIDATION

PLAIN_SPLITS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
_EVALUATION = ("eval", "evaluation")
SPLIT_WORDS = {
    **PLAIN_SPLITS,
    **dict.fromkeys(("dev", "development", "validate", *_EVALUATION), VALIDATION),
    **dict.fromkeys(("holdout", "heldout", "tests"), TEST),
}
LABEL_TITLES = {
    *("label", "labels", "labelname", "labelid", "target", "y"),
    *("class", "classes", "classname", "classlabel", "classid", "category", "categoryname"),
}
TIME_WORDS = {"time", "timestamp", "timestamps", "datetime", "date", "t", "ts", "elapsed", "epoch"}
SENSORS = {
    **dict.fromkeys(("acc", "accel", "accelerometer"), "accelerometer"),
    **dict.fromkeys(("gyr", "gyro", "gyroscope"), "gyroscope"),
    **{word: word for word in ("magnetometer", "barometer", "ecg", "emg", "eeg", "ppg", "eda")},
}
_CONTAINERS = {"image", "images", "img", "imgs", "jpegimages", "data", "dataset", "files"}
_CONTAINERS |= {"audio", "wav", "wavs", "recordings", "clips", "logs"}
_PORTIONS = {"part", "batch", "shard", "chunk", "fold", "split", "set"}
_FILLER = _CONTAINERS | _PORTIONS | {"label", "labels", "list", "annotations", "metadata"}
_UNLABELLED = {"pred", "predict", "prediction", "unlabeled", "unlabelled", "unknown", "none"}
MASKS = {"mask", "masks", "gt", "groundtruth", "truth", "seg", "segmentation", "segmentations"}
_THUMBNAILS = {"thumb", "thumbs", "thumbnail", "thumbnails", "preview", "previews", "small", "icon"}
_COMPOUND = re.compile(rf"\b({'|'.join(SPLIT_WORDS)})({'|'.join(sorted(_FILLER))})\b")
_GROUPS = (
    "patient subject subj participant person speaker user volunteer donor writer signer group "
    "lesion specimen slide recording session video"
)
_GROUPS_BY_ID = (
    "individual actor driver client author animal mouse plant case study studyinstance exam series "
    "scan record machine device object trial run sequence clip track"
)
"""Without "id" or the like, these may as well describe an input."""
_ID = "(id|ids|uid|idx|index|no|nr|num|number|code|key|name)"
_GROUP_TITLES = [
    *(re.compile(f"(id)?{word}(s|{_ID})?") for word in _GROUPS.split()),
    *(re.compile(f"id{word}|{word}{_ID}") for word in _GROUPS_BY_ID.split()),
]
"""People come first, since one person's recordings are not independent either."""
_SOURCE_TITLES = [
    re.compile(rf"(src|source|orig|origin|original|parent)(file|recording|video)?{_ID}?|fsid"),
    re.compile(rf"(k|cv|strat)?folds?{_ID}?"),
]
_FEWEST_SOURCES = 4
"""A column of fewer sources, such as web and camera, describes its inputs and ties none."""


def group_title(titles: Collection[str], count: Callable[[str], int] = lambda _: 0) -> str | None:
    """Return the title that most plainly names a subject, or else a source or a fold.

    `count` gives the number of different values under a title.
    """
    for usual in (*_GROUP_TITLES, *_SOURCE_TITLES):
        for title in (title for title in titles if usual.fullmatch(plain(title))):
            if usual in _GROUP_TITLES or count(title) >= _FEWEST_SOURCES:
                return title
    return None


def title_among(titles: Collection[str], wanted: str | None) -> str | None:
    """Return the title that is wanted, in any case and spacing."""
    alike = (title for title in titles if wanted and plain(title) == plain(wanted))
    return wanted if wanted in titles else next(alike, None)


def columns_named(titles: Sequence[str], asked: str) -> dict[str, int | None]:
    """Find the columns that an option names, by title or by number from 1, with commas between."""
    places = {str(n + 1): n for n in range(len(titles))}
    places |= {title: n for n, title in reversed(list(enumerate(titles)))}
    names = [asked] if asked in titles else filter(None, map(str.strip, asked.split(",")))
    return {name: places.get(title_among(titles, name) or name) for name in names}


@lru_cache(maxsize=2**12)
def plain(title: str) -> str:
    """Return a name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", title.casefold())


@lru_cache(maxsize=2**12)
def words(name: str) -> frozenset[str]:
    """Split a name into its words, be it written as seg_train, TrainSet2 or trainset."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", name).lower()
    return frozenset(_COMPOUND.sub(r"\1 \2", spaced).split())


def split_word(name: str) -> int | None:
    """Return the split that a name mentions, unless it mentions none or several."""
    mentioned = {SPLIT_WORDS[word] for word in words(name) if word in SPLIT_WORDS}
    return mentioned.pop() if len(mentioned) == 1 else None


def split_folder(path: str, label: str = "") -> str:
    """Return the innermost folder that mentions a split and is not the label, if there is one."""
    folders = reversed(path.split("/")[:-1])
    return next((each for each in folders if each != label and split_word(each) is not None), "")


def mentioned_splits(names: Iterable[str]) -> dict[str, int]:
    """Return the split that each name mentions. Beside validation, evaluation means the test."""
    found = {name: split for name in names if (split := split_word(name)) is not None}
    evaluation = [name for name in found if words(name).intersection(_EVALUATION)]
    others = {split for name, split in found.items() if name not in evaluation}
    if VALIDATION in others and TEST not in others:
        found |= dict.fromkeys(evaluation, TEST)
    return found


def named_splits(names: Iterable[str]) -> dict[str, int]:
    """Tell which of some folders or tables that lie side by side are splits.

    Further words must be filler, as in training_set, or common to the splits, as in seg_train and
    seg_test. So train_station and test_tube are classes.
    """
    names = list(names)
    exact = {name: PLAIN_SPLITS[name.lower()] for name in names if name.lower() in PLAIN_SPLITS}
    found = mentioned_splits(names)
    topics = {_topic(name) for name, split in found.items() if split == TRAIN}
    held_out = {_topic(name) for name, split in found.items() if split != TRAIN}
    unlabelled = {_topic(name) for name in names if is_unlabelled(name)}
    if frozenset() in topics:
        topics = {frozenset()}
    elif len(topics) != 1 or not (topics & (held_out | unlabelled) or frozenset() in held_out):
        return exact

    def rank(name: str) -> int:
        return 0 if name in exact else 1 if _topic(name) in topics else 2

    best = {split: min(rank(n) for n in found if found[n] == split) for split in found.values()}
    return {name: split for name, split in found.items() if rank(name) == best[split]}


def is_container(name: str) -> bool:
    """Tell whether a folder is named for holding images, as images and train_data are."""
    return bool(words(name) & _CONTAINERS) and not _topic(name)


def is_portion(name: str) -> bool:
    """Tell whether a folder is named as a part of the data, as images_2 and fold1 are."""
    return bool(words(name) & (_PORTIONS | _CONTAINERS)) and name[-1].isdigit()


def is_unlabelled(name: str) -> bool:
    return name in ("", "?", "-1") or bool(words(name) & _UNLABELLED)


def is_derived(name: str) -> bool:
    """Tell whether a title or path speaks of thumbnails or masks, not of the images themselves."""
    return bool(words(name) & (_THUMBNAILS | MASKS - {"seg"}))


def _topic(name: str) -> frozenset[str]:
    return words(name).difference(SPLIT_WORDS, _FILLER, _UNLABELLED)
