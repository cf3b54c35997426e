"""What to keep beside the pooled statistics."""

import zlib
from typing import NamedTuple

from steps_py.core.settings import Settings
from steps_py.core.statistics import BATCH_MARK
from steps_py.core.text import encode_text

_UTTERANCES_KEPT_BY_SPEAKER = 20_000
_SPEAKERS_PER_FOLD = 10  # with fewer, dealing them by name would leave the folds uneven


class Keeping(NamedTuple):
    """Each speaker's frame counts, or their sums too, and the sums of how many folds of speakers."""

    counts: bool = False
    sums: bool = False
    folds: int = 0


def keeping_for(settings: Settings, speakers: int, utterances: int) -> Keeping:
    """No more than the method needs. Small corpora keep each speaker's sums, which serve any method."""
    large = utterances > _UTTERANCES_KEPT_BY_SPEAKER and speakers > _SPEAKERS_PER_FOLD * settings.folds
    if large and settings.method == "cv" and not (settings.centre_speakers or settings.speaker_groups):
        return Keeping(counts=True, folds=settings.folds)
    return Keeping(counts=True, sums=settings.needs_speaker_sums)


def fold_of(speaker: str, folds: int) -> int:
    """By name alone, so that all jobs agree."""
    return zlib.crc32(encode_text(speaker.partition(BATCH_MARK)[0])) % folds
