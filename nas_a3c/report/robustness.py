"""A model's robustness in words, for the terminal and the page."""

from typing import NamedTuple

from nas_a3c import text
from nas_a3c.records import Robustness

_RETRAIN = "or try --augment camera if you have not."
_WORDS = {
    "dim": ("Dim light", f"Fix the light and the exposure, add dim photos, {_RETRAIN}"),
    "warm": ("Warm light", f"Fix the white balance, add photos in such light, {_RETRAIN}"),
    "noisy": ("Noise", f"Give the camera more light and less gain, {_RETRAIN}"),
    "blurred": ("Blur", f"Fix the focus, shorten the exposure, {_RETRAIN}"),
    "nearest": (
        "Nearest-pixel resizing",
        "Resize as training did: with the header's prepare function, or as export prints.",
    ),
}


class Row(NamedTuple):
    score: str
    change: str
    advice: str
    """What to do about a change that hurts. Empty for any other."""


def rows(found: Robustness) -> list[Row]:
    def shown(score: float) -> str:
        return text.percent(score) if found.is_share else text.figure(score, 3)

    listed = [Row(shown(found.clean), "As they are", "")]
    for name, score in found.scores.items():
        change, advice = _WORDS[name]
        listed.append(Row(shown(score), change, advice if name in found.harmful else ""))
    return listed


def figure_name(found: Robustness) -> str:
    words = found.figure.replace("_", " ")
    return words.capitalize() if found.is_share else words.upper()
