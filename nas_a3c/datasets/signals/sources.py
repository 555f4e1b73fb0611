"""Files of recordings as a data set: which inputs they give, and then those inputs' values."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from nas_a3c.datasets import checks
from nas_a3c.datasets.dataset import SPLITS, Skipped
from nas_a3c.datasets.decode.values import Values
from nas_a3c.datasets.find import refining
from nas_a3c.datasets.find.layout import Entry, Layout, Options, stem
from nas_a3c.datasets.listing import TEST, TRAIN, Block, Listing, Size, Timeline, block_length
from nas_a3c.datasets.settings import CLASSIFICATION, MULTILABEL, REGRESSION, steps_in
from nas_a3c.datasets.signals.cells import Account
from nas_a3c.datasets.signals.recording import NoRecording, Recording, Unreadable, cut, starts
from nas_a3c.datasets.spelling import is_missing, missing_labels, whole_numbers
from nas_a3c.datasets.trees import Tree
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec, Range
from nas_a3c.text import plural

Read = Callable[[str, Account], Iterable[Recording]]

SPEECH_RATE, HIGHEST_AUDIBLE = 16_000, 48_000
"""A sound's rate between the two is lowered to the first. Higher ones are meant for ultrasound."""
LONGEST_SOUND, SOUND_WINDOW = 10.0, 2.0
"""Sounds of up to the first many seconds are one input. Longer ones give windows of the second."""
LONGEST_LOG, LOG_WINDOW = 512, 128
"""Logs of up to the first many steps are one input. Longer ones give windows of the second."""
SHORTEST = 4


@dataclass(frozen=True)
class Signals(Values):
    """The `Pixels` of a listing of recordings."""

    tree: Tree
    read: Read
    values: InputSpec
    files: Sequence[str]
    masks: Sequence[np.ndarray]
    """Each file has a mask of those of its inputs that are listed."""

    def stamp(self) -> str:
        return f"{self.tree.stamp(self.files)} {self.values}"

    def blocks(self, size: Size, pixel_range: Range | None) -> Iterator[Block]:
        grids = self._grids()
        while some := list(islice(grids, block_length(4 * math.prod(self.values.grid)))):
            lost = [(n, each) for n, each in enumerate(some) if isinstance(each, str)]
            blank = np.zeros(self.values.grid, np.float32)
            found = np.stack([blank if isinstance(each, str) else each for each in some])
            yield Block(found, unreadable=tuple(lost))

    def _grids(self) -> Iterator[np.ndarray | str]:
        """Yield each listed input's grid, or why it has none."""
        for name, listed in zip(self.files, self.masks, strict=True):
            wanted, reason = iter(listed), "it changed while it was read"
            try:
                for recording in self.read(name, Account()):
                    for _, grid in cut(recording, self.values):
                        if next(wanted, False):
                            yield grid
            except Unreadable as error:
                reason = str(error)
            yield from (reason for is_listed in wanted if is_listed)


def list_recordings(
    title: str, layout: Layout, read: Read, kind: InputSpec, options: Options
) -> Listing:
    """List the inputs that a layout's files give. `kind` describes them, but has no shape yet."""
    found, layout = _read_all(layout, read)
    training = [e for entry, own in found for e in own if TEST not in (entry.split, e.split)]
    if not training:
        raise InputError(f"{title} has no recordings to learn from.")
    inputs = options.model or _shape_for(training, kind, options)
    checks.require_bearable(inputs.shape, is_picture=False, force=options.force)
    # What is read to learn from is cut alike. Only `predict` takes a long clip as windows.
    cutting = inputs if inputs.stride else replace(inputs, longest_clip=2**62)
    in_rows = {e for _, own in found for r in own if r.labels is not None for e in r.labels[1]}
    at_end = options.task == REGRESSION or any(re.search(r"\d[.,]\d*[1-9]", e) for e in in_rows)
    usual_rate, entries, places = _usual_rate(training, False), list[Entry](), []
    for file, (entry, own) in enumerate(found):
        for recording in own:
            if misfit := recording.misfit(inputs, usual_rate):
                raise misfit.in_file(layout.tree.path / entry.name)
            for place, each in _inputs(entry, recording, cutting, at_end):
                entries.append(each)
                places.append((file, place))
    layout = _with_labels(replace(layout, entries=entries), title, found[0][0], options)
    if not (entries := [each for each in layout.entries if each.label]):
        raise InputError(
            f"{title} gives no labelled window of {inputs.grid[0]:,} steps. "
            "Name the labels with --label-column, or choose a shorter --window."
        )
    if not at_end and layout.task != MULTILABEL:
        layout = _require_every_class(layout, in_rows, options)
    is_listed = np.array([each.label != "" for each in layout.entries])
    files, steps = np.array(places).T
    masks = np.split(is_listed, files.searchsorted(np.arange(1, len(found))))
    signals = Signals(layout.tree, read, cutting, [entry.name for entry, _ in found], masks)
    notes = _describe([each for _, own in found for each in own], cutting, len(found))
    if unlabelled := len(layout.entries) - len(entries):
        notes.append(f"Left out: {plural(unlabelled, 'input')} without a label")
    # One file may hold several subjects, or series, which do not belong together.
    keys = [(each.name.rpartition("@")[0], each.group) for each in entries]
    numbers = {key: n for n, key in enumerate(dict.fromkeys(keys))}
    timeline = Timeline(np.array([numbers[key] for key in keys]), steps[is_listed], inputs.grid[0])
    if len({each.group for each in entries if each.split == TRAIN}) < 2:
        entries = [each._replace(group=None) for each in entries]
    listing = replace(layout, entries=entries).noting(*notes).listing(title, signals)
    return replace(listing, timeline=timeline if inputs.stride else None, inputs=inputs)


def _require_every_class(layout: Layout, in_rows: set[str], options: Options) -> Layout:
    """A class that is briefer than half a window labels none. Of many amounts, some never do."""
    kept = {each.label.casefold() for each in layout.entries}
    lost = sorted(e for e in in_rows if e.casefold() not in kept and not is_missing(e))
    if not lost or (len(in_rows) > 32 and options.task != CLASSIFICATION):
        return layout
    loss = f"No window is mostly of the class '{lost[0]}', which is too brief."
    if options.window or options.model:
        return layout.warning(f"{loss} A shorter --window would keep it.")
    raise InputError(f"{loss} Choose a --window of less than twice its length.")


def _read_all(layout: Layout, read: Read) -> tuple[list[tuple[Entry, list[Recording]]], Layout]:
    """Keep only an outline of each recording, so that memory does not grow with the data."""
    found, skipped, strangers, account = [], list[Skipped](), list[Skipped](), Account()
    for entry in layout.entries:
        try:
            found.append((entry, [_outline(each) for each in read(entry.name, account)]))
        except Unreadable as error:
            if len(layout.entries) <= len(SPLITS):
                raise error.in_file(layout.tree.path / entry.name) from error
            own = strangers if isinstance(error, NoRecording) else skipped
            own.append(Skipped(entry.name, str(error)))
            checks.require_few_skipped(skipped, len(layout.entries), "recording")
    # A file that holds no log is damaged if it is named as the logs are, and otherwise a note.
    forms = {name_form(entry.name) for entry, _ in found}
    notes = {each.name for each in strangers if found and name_form(each.name) not in forms}
    skipped += [each for each in strangers if each.name not in notes]
    checks.require_few_skipped(skipped, len(layout.entries) - len(notes), "recording")
    layout = layout.ignoring(sorted(notes), "beside the logs, and unlike them")
    return found, replace(layout, skipped=(*layout.skipped, *skipped)).noting(*account.notes())


def name_form(name: str) -> str:
    return re.sub(r"\d+", "", stem(name))


def _with_labels(layout: Layout, title: str, first: Entry, options: Options) -> Layout:
    """Read lists of labels, empty the labels that mean none, and spell 1.0 as 1."""
    if not (first.label or layout.task):  # The labels are in the files, and may be anything.
        layout = refining.with_lists(replace(layout, tables=(title,)), options)
    labels = {each.label for each in layout.entries}
    missing = {label for label in labels if missing_labels({label})} | missing_labels(labels)
    spelling = whole_numbers(labels - missing - {""}) | dict.fromkeys(missing, "")
    entries = [each._replace(label=spelling.get(each.label, each.label)) for each in layout.entries]
    return replace(layout, entries=entries)


def _outline(recording: Recording) -> Recording:
    labels = recording.labels
    if labels is not None:  # Only the places at which they change are kept.
        changes = np.r_[0, np.flatnonzero(labels[1:] != labels[:-1]) + 1]
        labels = np.array([changes, labels[changes]], object)
    return replace(recording, blocks=list, labels=labels)


def _inputs(
    entry: Entry, recording: Recording, inputs: InputSpec, at_end: bool
) -> Iterator[tuple[int, Entry]]:
    """Yield each input's place and entry. With `at_end`, a window has its last row's label."""
    ratio, name = recording.ratio(inputs.rate), entry.name
    name += "" if recording.row is None else f"[{recording.row}]"
    split, group = recording.split or entry.split, recording.group or entry.group
    for start in starts(recording, inputs):
        label, place = recording.label or entry.label, round(recording.start * ratio) + start
        if recording.labels is not None:
            stop = (start + inputs.grid[0]) / ratio
            first = max(0, stop - 1) if at_end else start / ratio
            label = _commonest_label(recording.labels, first, stop)
        where = f"@{place / inputs.rate:.10g}s" if inputs.rate else f"@{place}"
        is_part = inputs.stride or not recording.is_whole
        yield place, Entry(name + where if is_part else name, label, split, group)


def _commonest_label(changes: np.ndarray, start: float, stop: float) -> str:
    places, labels = changes
    first, last = places.searchsorted(start, "right") - 1, places.searchsorted(stop)
    spans = np.diff([start, *places[first + 1 : last], stop])
    totals = Counter[str]()
    for label, span in zip(labels[first:last], spans, strict=True):
        totals[label] += span
    return totals.most_common(1)[0][0]


def _shape_for(recordings: Sequence[Recording], kind: InputSpec, settings: Options) -> InputSpec:
    """Choose the inputs' rate, length and channels from the recordings that there are."""
    rate = settings.rate or _usual_rate(recordings, kind.is_sound)
    lengths = np.array([each.length(rate) for each in recordings])
    widths = Counter(each.width for each in recordings)
    width = 1 if kind.is_sound and len(widths) > 1 else widths.most_common(1)[0][0]
    # By the steps that they hold, so that a few scraps between gaps do not decide.
    usual = int(np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf"))
    longest, window = LONGEST_LOG, min(LOG_WINDOW, 2 ** int(np.log2(max(16, usual / 4))))
    if kind.is_sound and rate:
        longest, window = round(LONGEST_SOUND * rate), round(SOUND_WINDOW * rate)
    is_long = np.median(lengths) > longest and recordings[0].row is None
    has_parts = recordings[0].labels is not None or not recordings[0].is_whole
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


def _usual_rate(recordings: Sequence[Recording], is_sound: bool) -> float | None:
    """Sounds get a rate that nearly all reach, so that a file's rate cannot give its class away."""
    if not (rates := [each.rate for each in recordings if each.rate]):
        return None
    rate = float(np.quantile(rates, 0.05 if is_sound else 0.5, method="lower"))
    return SPEECH_RATE if is_sound and SPEECH_RATE < rate <= HIGHEST_AUDIBLE else rate


def _describe(recordings: Sequence[Recording], inputs: InputSpec, files: int) -> list[str]:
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
    filled = sum(each.filled_values for each in recordings)
    breaks = sum(not each.is_whole and each.start > 0 for each in recordings)
    if filled or breaks:
        notes.append(
            f"Gaps: {plural(filled, 'missing value')} filled from their neighbours; "
            f"{plural(breaks, 'break')} that no window spans"
        )
    return notes
