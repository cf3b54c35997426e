"""Accumulates utterances into per-state statistics."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Floats, Ints
from steps_py.core.errors import StatetieError, located
from steps_py.core.settings import Settings
from steps_py.core.statistics import StateStats
from steps_py.kaldi.alignments import Posterior
from steps_py.stats.contexts import HardLabels, Labeller, Labels
from steps_py.stats.keeping import Keeping
from steps_py.stats.sums import StatsSum
from steps_py.stats.usage import Unusable

_NUMBERS_PER_BATCH = 1 << 22


class Utterance(NamedTuple):
    """`place` names its features in messages."""

    place: str
    features: Floats
    labels: Labels


class _BatchEntry(NamedTuple):
    labels: Labels
    speaker: str
    is_copy: bool
    moments: Floats


def utterance_maker(
    labeller: Labeller, alignments: Mapping[str, Ints], feature_source: str, alignment_source: str
) -> Callable[[str, Floats, Posterior | None], Utterance]:
    """The function raises Unusable for an utterance that must be left out."""
    hard = HardLabels(labeller, alignments)

    def make(name: str, features: Floats, posterior: Posterior | None) -> Utterance:
        alignment = alignments[name]
        _check_length(len(features), len(alignment), "alignment")
        with located(f"{alignment_source}, entry {name}"):
            if posterior is None:
                labels = hard[name]
            else:
                _check_length(len(features), posterior.num_frames, "posterior")
                labels = labeller.soft(alignment, posterior)
        return Utterance(f"{feature_source}, entry {name}", features, labels)

    return make


class Accumulator:
    """Sums utterances. With `has_copies`, those that are not copies are also summed on their own."""

    def __init__(self, settings: Settings, keeping: Keeping, has_copies: bool = False) -> None:
        self._settings, self._keeping, self._has_copies = settings, keeping, has_copies
        self._sum: StatsSum | None = None
        self._sum_of_originals: StatsSum | None = None
        self._moments: Floats = np.zeros((0, 0), np.float32)
        self._batch: list[_BatchEntry] = []
        self._filled = 0

    def add(self, utterance: Utterance, speaker: str, is_copy: bool = False) -> None:
        place, features, labels = utterance
        dimension = features.shape[1]
        if not self._sum:
            floor = float(np.float32(self._settings.variance_floor))  # as Kaldi stores it
            shape, keeping = (self._settings.context_width, dimension, floor), self._keeping
            if self._has_copies:
                self._sum_of_originals = StatsSum(*shape, keeping)
                keeping = Keeping(counts=keeping.counts)
            self._sum = StatsSum(*shape, keeping)
            kind = np.float32 if labels.weights is None else float
            self._moments = np.ones((_NUMBERS_PER_BATCH // (1 + 2 * dimension), 1 + 2 * dimension), kind)
        if dimension != (before := self._moments.shape[1] // 2):
            raise StatetieError(f"{place}: dimension {dimension}, but {before} in the entries before")
        with np.errstate(over="ignore"):
            features = features.astype(np.float32, copy=False)
            squares = np.square(features)  # in single precision, as Kaldi does
        if not np.isfinite(squares.max()):
            frame = np.isfinite(squares).all(axis=1).argmin()
            raise StatetieError(f"{place}: the features are NaN, infinite or above 1e19 near frame {frame}")
        if labels.frames is not None:
            features, squares = features[labels.frames], squares[labels.frames]
        moments = self._room(len(features))
        moments[:, 1 : 1 + dimension], moments[:, 1 + dimension :] = features, squares
        if labels.weights is not None:
            moments[:, 0] = 1
            moments *= labels.weights[:, None]
        self._batch.append(_BatchEntry(labels, speaker, is_copy, moments))

    def _room(self, rows: int) -> Floats:
        """The next rows of the batch."""
        if self._filled + rows > len(self._moments):
            self._flush()
        if rows > len(self._moments):
            self._moments = np.ones_like(self._moments, shape=(rows, self._moments.shape[1]))
        self._filled += rows
        return self._moments[self._filled - rows : self._filled]

    def _flush(self) -> None:
        if self._sum and self._batch:
            _add_entries(self._sum, self._batch, self._moments[: self._filled])
            originals = [entry for entry in self._batch if not entry.is_copy]
            if self._sum_of_originals and originals:
                moments = np.concatenate([entry.moments for entry in originals])
                _add_entries(self._sum_of_originals, originals, moments)
        self._batch, self._filled = [], 0

    def total(self) -> StateStats | None:
        """None if no utterance was usable."""
        self._flush()
        total, self._sum = self._sum.total() if self._sum else None, None
        if total and self._sum_of_originals:
            total, self._sum_of_originals = replace(total, originals=self._sum_of_originals.total()), None
        return total


def _add_entries(total: StatsSum, entries: list[_BatchEntry], moments: Floats) -> None:
    contexts = np.concatenate([entry.labels.contexts for entry in entries])
    lengths = np.concatenate([entry.labels.lengths for entry in entries])
    speaker_ids = [total.speaker_id(entry.speaker) for entry in entries]
    run_counts = [len(entry.labels.lengths) for entry in entries]
    total.add_frames(contexts, lengths, np.repeat(speaker_ids, run_counts), moments)


def _check_length(frames: int, labelled: int, kind: str) -> None:
    if not frames or not labelled:
        raise Unusable("no frames")
    if frames != labelled:
        factor = round(frames / labelled)
        if factor > 1 and abs(frames - factor * labelled) < factor:
            raise Unusable(f"features {factor} times as long as the {kind}, as after frame subsampling")
        raise Unusable(f"features and {kind} of different lengths")
