"""Where the words of each utterance lie, by a CTM file or by alignments and transcripts."""

import math
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Ints
from steps_py.core.errors import StatetieError, located
from steps_py.core.files import read_count
from steps_py.core.limits import MAX_JOBS, MAX_PHONE_ID
from steps_py.core.phones import shortened
from steps_py.core.text import split_fields, split_key
from steps_py.kaldi.alignments import read_alignment
from steps_py.kaldi.phone_lists import names_near, read_phone_names
from steps_py.kaldi.streams import text_lines
from steps_py.kaldi.tables import read_table
from steps_py.kaldi.transitions import read_transition_model
from steps_py.stats.contexts import Labeller
from steps_py.stats.feature_space import FeatureSpace
from steps_py.stats.usage import Unusable

_LATEST = 1e7  # seconds


class WordTimes(NamedTuple):
    """In frames. `place` is where the last word was read."""

    place: str
    words: list[str]
    starts: Ints
    ends: Ints
    aligned_frames: range | None = None
    """How many frames the features may have, if an alignment tells."""


Timed = Iterator[tuple[str, WordTimes | Unusable]]


def from_ctm(path: Path, frame_shift: float) -> Timed:
    rows = (
        (location, split_fields(line)) for location, line in text_lines(path) if not line.startswith(";;")
    )
    for utterance, lines in groupby(rows, lambda row: row[1][0]):
        entries = sorted((_entry(*line) for line in lines), key=lambda entry: entry[0])
        entries = [entry for entry in entries if entry[2] != "<eps>"]
        if entries:
            starts, ends, words, places = zip(*entries, strict=True)
            first, last = np.rint(np.array([starts, ends]) / frame_shift).astype(int)
            yield utterance, WordTimes(places[last.argmax()], list(words), first, last)


def _entry(place: str, fields: list[str]) -> tuple[float, float, str, str]:
    try:
        start, duration = float(fields[2]), float(fields[3])
    except (IndexError, ValueError):
        start = duration = math.nan
    if not (5 <= len(fields) <= 6 and 0 <= start <= start + duration < _LATEST):
        raise StatetieError(f"{place}: expected UTTERANCE CHANNEL START DURATION WORD, with times in seconds")
    return start, start + duration, fields[4], place


def from_alignments(data: Path, lang: Path, folder: Path) -> Timed:
    """A word runs from a phone marked _B to one marked _E, or is one marked _S."""
    names, theirs = read_phone_names(lang / "phones.txt"), names_near(folder / "final.mdl")
    if theirs.names and (differing := names.unlike(theirs)):
        raise StatetieError(f"{lang} and {folder} number these phones differently: {shortened(differing)}")
    opens, closes = np.zeros((2, MAX_PHONE_ID + 1), bool)
    for phone, name in names.names.items():
        opens[phone], closes[phone] = name.endswith(("_B", "_S")), name.endswith(("_E", "_S"))
    if not opens.any():
        raise StatetieError(
            f"{lang / 'phones.txt'} does not mark word positions (_B, _E, _S), so the alignments do not show "
            "where words end; give a CTM file, which steps/get_train_ctm.sh --use-segments false makes"
        )
    transcripts = dict(split_key(line) for _, line in text_lines(data / "text"))
    labeller = Labeller(read_transition_model(folder / "final.mdl"), 1, 0)
    step = FeatureSpace(folder).subsampling
    for job in range(read_count(folder / "num_jobs", MAX_JOBS)):
        archive = folder / f"ali.{job + 1}.gz"
        for utterance, alignment in read_table(archive, read_alignment):
            if utterance not in transcripts:
                continue  # the data folder may be a subset of what was aligned
            location, words = f"{archive}, entry {utterance}", split_fields(transcripts[utterance])
            try:
                with located(location):
                    phones, starts, lengths = labeller.phones(alignment)
                first, last = starts[opens[phones]] * step, (starts + lengths)[closes[phones]] * step
                if not len(first) == len(last) == len(words):
                    raise Unusable("more or fewer words in text than in the alignment")
            except Unusable as reason:
                yield utterance, reason
            else:
                frames = range((len(alignment) - 1) * step + 1, len(alignment) * step + 1)
                yield utterance, WordTimes(location, words, first, last, frames)
