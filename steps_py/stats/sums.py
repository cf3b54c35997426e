"""Running sums of moments by context, and by speaker or fold within each context."""

import numpy as np

from steps_py.core.arrays import Floats, Ints
from steps_py.core.errors import StatetieError
from steps_py.core.statistics import SpeakerStats, StateStats
from steps_py.kaldi.treeacc import record_order
from steps_py.stats.keeping import Keeping, fold_of
from steps_py.stats.keyed_rows import KeyedRows


def kept_in(stats: StateStats) -> Keeping:
    cells = stats.speakers
    return Keeping(
        bool(cells), bool(cells and not cells.counts_only), len(stats.folds.names) if stats.folds else 0
    )


class StatsSum:
    def __init__(self, width: int, dimension: int, variance_floor: float, keeping: Keeping) -> None:
        self.keeping = keeping
        self._shape = width, dimension, variance_floor
        self._records = KeyedRows(1 + width, 1 + 2 * dimension)
        self._cells = KeyedRows(2, 1 + 2 * dimension * keeping.sums)
        self._folds = KeyedRows(2, 1 + 2 * dimension)
        self.speakers: dict[str, int] = {}

    @classmethod
    def like(cls, stats: StateStats, keeping: Keeping | None = None) -> "StatsSum":
        return cls(stats.context_width, stats.dimension, stats.variance_floor, keeping or kept_in(stats))

    @property
    def context_width(self) -> int:
        return self._shape[0]

    def speaker_id(self, name: str) -> int:
        return self.speakers.setdefault(name, len(self.speakers))

    def add_frames(self, contexts: Ints, lengths: Ints, speakers: Ints, moments: Floats) -> None:
        """Runs of frames, each with one context and speaker id; `moments` has a row per frame."""
        self._add_cells(self._records.add(contexts, moments, lengths), speakers, moments, lengths)

    def _add_cells(self, records: Ints, speakers: Ints, moments: Floats, lengths: Ints | None) -> None:
        if self.keeping.counts:
            kept = moments if self.keeping.sums else np.ascontiguousarray(moments[:, :1])
            self._cells.add(np.array([records, speakers], np.int32).T, kept, lengths)
        if self.keeping.folds and moments.shape[1] > 1:
            names, (ids, places) = list(self.speakers), np.unique(speakers, return_inverse=True)
            folds = np.array([fold_of(names[speaker], self.keeping.folds) for speaker in ids.tolist()])
            self._folds.add(np.array([records, folds[places]], np.int32).T, moments, lengths)

    def add(self, stats: StateStats) -> None:
        """Sums by speaker may be added to sums by fold."""
        shape = stats.context_width, stats.dimension, stats.variance_floor
        for what, mine, theirs in zip(
            ("context width", "dimension", "variance floor"), self._shape, shape, strict=True
        ):
            if not np.isclose(mine, theirs, rtol=1e-6, atol=0):  # text files round the floor
                raise StatetieError(f"its {what} is {theirs:g}, but {mine:g} in the statistics before it")
        if (kept := kept_in(stats)) != self.keeping and not (self.keeping.folds and kept.sums):
            raise StatetieError("it was accumulated under other settings than the statistics before it")
        records = self._records.add(stats.contexts, stats.moments)
        if cells := stats.speakers and stats.speakers.with_batches_apart():
            ids = np.array([self.speaker_id(name) for name in cells.names], np.int32)
            self._add_cells(records.astype(np.int32)[cells.record], ids[cells.speaker], cells.moments, None)
        if folds := stats.folds:
            self._folds.add(np.array([records[folds.record], folds.speaker], np.int32).T, folds.moments)

    def total(self) -> StateStats:
        """With records in Kaldi's order, and speakers in that of their names."""
        order = record_order(self._records.keys)
        rank_of_record, speakers, folds = np.argsort(order), None, None
        if self.keeping.counts and self.speakers:
            names = sorted(self.speakers)
            rank_of_id = np.argsort([self.speakers[name] for name in names])
            speakers = _in_order(self._cells, rank_of_record, rank_of_id, names).with_batches_joined()
        if speakers and (count := self.keeping.folds):
            folds = _in_order(self._folds, rank_of_record, np.arange(count), list(map(str, range(count))))
        contexts, moments = self._records.keys[order], self._records.sums.take(order, axis=0)
        return StateStats(np.ascontiguousarray(contexts), moments, self._shape[2], speakers, folds)


def _in_order(cells: KeyedRows, rank_of_record: Ints, rank_of_id: Ints, names: list[str]) -> SpeakerStats:
    records, ids = cells.keys.T
    pairs = (rank_of_record * len(names))[records] + rank_of_id[ids]
    order = np.argsort(pairs)
    records, ids = np.divmod(pairs[order], len(names))
    return SpeakerStats(tuple(names), records, ids, cells.sums.take(order, axis=0))
