"""Choosing the rate, the length and the channels of inputs from the recordings that there are."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nas_a3c.datasets.settings import DataSettings, steps_in
from nas_a3c.datasets.signals.recording import Recording, starts
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec
from nas_a3c.text import plural

SPEECH_RATE, HIGHEST_AUDIBLE = 16_000, 48_000
"""A sound's rate between the two is lowered to the first. Higher ones are meant for ultrasound."""

LONGEST_SOUND, SOUND_WINDOW = 10.0, 2.0
"""Sounds of up to the first many seconds are one input. Longer ones give windows of the second."""

LONGEST_LOG, LOG_WINDOW = 512, 128
"""Logs of up to the first many steps are one input. Longer ones give windows of the second."""

SHORTEST = 4


def shape_for(
    recordings: Sequence[Recording], kind: InputSpec, settings: DataSettings
) -> InputSpec:
    rate = settings.rate or usual_rate(recordings, kind.is_sound)
    lengths = np.array([each.length(rate) for each in recordings])
    widths = Counter(each.width for each in recordings)
    width = 1 if kind.is_sound and len(widths) > 1 else widths.most_common(1)[0][0]
    # By the steps that they hold, so that a few scraps between gaps do not decide.
    usual = int(np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf"))
    longest, window = LONGEST_LOG, min(LOG_WINDOW, 2 ** int(np.log2(max(16, usual / 4))))
    if kind.is_sound and rate:
        longest, window = round(LONGEST_SOUND * rate), round(SOUND_WINDOW * rate)
    is_long = np.median(lengths) > longest and recordings[0].row is None
    has_parts = any(each.labels is not None or not each.is_whole for each in recordings[:1])
    if settings.window or settings.stride or is_long or has_parts:
        window = steps_in(settings.window, rate, "--window") or window
        stride = steps_in(settings.stride, rate, "--stride") or max(1, window // 2)
        kind = replace(kind, stride=stride)
    else:
        window = int(min(lengths.max(), np.ceil(1.25 * np.quantile(lengths, 0.95))))
        kind = replace(kind, longest_clip=max(2 * window, int(lengths.max())))
    if window < SHORTEST:
        raise InputError(f"Inputs would have {plural(window, 'step')}, and need {SHORTEST}.")
    neutral = (0.0,) * width, (1.0,) * width
    return replace(kind, shape=(window, width), mean=neutral[0], deviation=neutral[1], rate=rate)


def usual_rate(recordings: Sequence[Recording], is_sound: bool) -> float | None:
    """Sounds get a rate that nearly all reach, so that a file's rate cannot give its class away."""
    if not (rates := [each.rate for each in recordings if each.rate]):
        return None
    rate = float(np.quantile(rates, 0.05 if is_sound else 0.5, method="lower"))
    return SPEECH_RATE if is_sound and SPEECH_RATE < rate <= HIGHEST_AUDIBLE else rate


def describe(recordings: Sequence[Recording], inputs: InputSpec, files: int) -> list[str]:
    rate, window = inputs.rate, inputs.grid[0]
    lengths = np.array([each.length(rate) for each in recordings])

    def span(steps: float) -> str:
        return f"{steps / rate:.4g} s" if rate else f"{steps:,.0f} steps"

    extent = f"{span(lengths.min())} to {span(lengths.max())}, usually {span(np.median(lengths))}"
    notes = [
        f"Recordings: {len(recordings):,} in {plural(files, 'file')}, of "
        + (extent if np.ptp(lengths) else span(lengths[0]))
    ]
    if rate:
        resampled = sum(each.ratio(rate) != 1 for each in recordings)
        others = f", to which {resampled:,} are resampled" if resampled else ""
        notes.append(f"Rate: {rate:g} Hz{others}")
    if inputs.stride:
        counts = [len(starts(each, inputs)) for each in recordings]
        notes.append(f"Windows: {sum(counts):,} of {span(window)}, one every {span(inputs.stride)}")
        if lost := lengths[np.equal(counts, 0)].sum():
            notes.append(f"Left out: {span(lost)} in stretches that are too short for a window")
    elif np.any(lengths != window):
        notes.append(
            f"Clips: fitted to {span(window)}; {np.sum(lengths < window):,} padded, and "
            f"{np.sum(lengths > window):,} cut down to where most happens"
        )
    filled = sum(each.filled for each in recordings)
    breaks = sum(not each.is_whole and each.start > 0 for each in recordings)
    if filled or breaks:
        notes.append(
            f"Gaps: {plural(filled, 'missing value')} filled from their neighbours; "
            f"{plural(breaks, 'break')} that no window spans"
        )
    return notes
