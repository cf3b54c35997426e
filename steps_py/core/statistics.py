"""Per-state statistics, pooled and by speaker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steps_py.core.arrays import Bools, Floats, Ints, batches, sorted_stably, spans, sum_rows

PDF_CLASS = -1
"""The key of the pdf class. Keys 0, 1, ... are positions in the phone window."""
ABSENT = -1
"""The value of a key that a record lacks: the neighbours of a context-independent phone."""
DEFAULT_VARIANCE_FLOOR = 0.01
LEAST_PRESENCE = 0.5
"""A speaker is present where their occupancy rounds to at least one frame."""
BATCH_MARK = "\t"
"""Between a speaker's name and the number of a batch of their utterances."""
_NUMBERS_PER_BLOCK = 1 << 20


@dataclass(frozen=True)
class SpeakerStats:
    """The records of a `StateStats` divided by speaker, into cells sorted by record."""

    names: tuple[str, ...]
    record: Ints
    speaker: Ints
    moments: Floats
    """A row per cell, laid out as in `StateStats`, or the occupancy column alone."""
    finer: "SpeakerStats | None" = None
    """What these were joined from: the speakers of groups, or the batches of speakers."""

    @property
    def counts_only(self) -> bool:
        return bool(self.moments.shape[1] == 1)

    @property
    def frames(self) -> Floats:
        """Each speaker's occupancy."""
        return np.bincount(self.speaker, self.moments[:, 0], len(self.names)).astype(float)

    @cached_property
    def _edges(self) -> Ints:
        """Where each record's cells start. Records past the last that has any share the final entry."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.record))])

    def _spans(self, records: Ints) -> tuple[Ints, Ints]:
        starts = self._edges.take(records, mode="clip")
        return starts, self._edges.take(records + 1, mode="clip") - starts

    def cells(self, records: Ints, slots: Ints) -> tuple[Ints, Ints]:
        """The records' cells, and the pair of each one's slot and speaker as one number."""
        starts, counts = self._spans(records)
        cells = spans(starts, counts)
        return cells, np.repeat(slots * len(self.names), counts) + self.speaker.take(cells)

    def blocks(self, records: Ints, slots: Ints, size: int) -> Iterator[Floats]:
        """The occupancy of each speaker (column) in each slot (row), some rows at a time."""
        (slots, order), speakers = sorted_stably(slots), len(self.names)
        records, slots = records[order], slots.astype(int)
        costs = np.bincount(slots, self._spans(records)[1], size).astype(int) + speakers
        for first, last in batches(costs, _NUMBERS_PER_BLOCK) if size else ():
            part = slice(*slots.searchsorted([first, last]))
            cells, places = self.cells(records[part], slots[part] - first)
            counts = np.bincount(places, self.moments[:, 0][cells], (last - first) * speakers)
            yield counts.reshape(-1, speakers).astype(float, copy=False)

    def occupancy_of(self, records: Ints, slots: Ints, size: int) -> Floats:
        return np.concatenate([np.zeros((0, len(self.names))), *self.blocks(records, slots, size)])

    def occupancy(self, group_of_record: Ints, groups: int) -> Floats:
        """That of each speaker (column) in each group of records (row)."""
        return self.occupancy_of(np.arange(len(group_of_record)), group_of_record, groups)

    def spread(self, group_of_record: Ints, groups: int) -> tuple[Ints, Floats]:
        """For each group of records, how many speakers it has, and the occupancy of the largest."""
        blocks = self.blocks(np.arange(len(group_of_record)), group_of_record, groups)
        parts = [((block >= LEAST_PRESENCE).sum(axis=1), block.max(axis=1)) for block in blocks]
        return np.concatenate([count for count, _ in parts]), np.concatenate([most for _, most in parts])

    def presence(self, group_of_record: Ints, groups: int) -> Bools:
        return self.occupancy(group_of_record, groups) >= LEAST_PRESENCE

    def grouped(self, group_of_speaker: Sequence[str]) -> "SpeakerStats":
        names, groups = np.unique(group_of_speaker, return_inverse=True)
        pairs, pair_of_cell = np.unique(self.record * len(names) + groups[self.speaker], return_inverse=True)
        moments = sum_rows(len(pairs), pair_of_cell, self.moments)
        return SpeakerStats(tuple(names.tolist()), pairs // len(names), pairs % len(names), moments, self)

    @property
    def has_batches(self) -> bool:
        return any(BATCH_MARK in name for name in self.names)

    @property
    def owners(self) -> list[str]:
        """The names without their batch numbers."""
        return [name.partition(BATCH_MARK)[0] for name in self.names]

    def with_batches_joined(self) -> "SpeakerStats":
        return self.grouped(self.owners) if self.has_batches else self

    def with_batches_apart(self) -> "SpeakerStats":
        return self.finer if self.finer and self.finer.has_batches else self


@dataclass(frozen=True)
class StateStats:
    """One record for each context and pdf class that was seen."""

    contexts: Ints
    """A row per record. Key k is in column k + 1: first the pdf class, then the phone window."""
    moments: Floats
    """A row per record: the occupancy, K sums, K sums of squares."""
    variance_floor: float = DEFAULT_VARIANCE_FLOOR
    speakers: SpeakerStats | None = None
    folds: SpeakerStats | None = None
    """The sums of each fold, where cross-validation has too many speakers to keep each one's."""
    originals: "StateStats | None" = None
    """If some utterances are copies by utt2uniq, the statistics of the others, which may be empty.

    Sums by speaker or fold are then kept only here.
    """

    @property
    def context_width(self) -> int:
        return int(self.contexts.shape[1]) - 1

    @property
    def dimension(self) -> int:
        return int(self.moments.shape[1]) // 2

    @property
    def occupancy(self) -> Floats:
        return self.moments[:, 0]

    def values(self, key: int) -> Ints:
        """Each record's value for one key."""
        return self.contexts[:, key + 1]

    @property
    def is_context_independent(self) -> bool:
        """Whether no record has a phone other than its central one."""
        return bool(np.count_nonzero(self.contexts[:, 1:] != ABSENT) == len(self.contexts))

    def pad_context(self, context_width: int) -> "StateStats":
        """Restore the width of context-independent statistics, which Kaldi's format does not store."""
        missing_columns = context_width - self.context_width
        if missing_columns <= 0 or not self.is_context_independent:
            return self
        contexts = np.pad(self.contexts, ((0, 0), (0, missing_columns)), constant_values=ABSENT)
        originals = self.originals and self.originals.pad_context(context_width)
        return replace(self, contexts=contexts, originals=originals)

    def without_speaker_sums(self) -> "StateStats":
        """Return these statistics with only the frame counts of each speaker."""
        if not self.speakers:
            return self
        cells = self.speakers.with_batches_apart()
        counts = replace(cells, moments=np.array(cells.moments[:, :1]))
        return replace(self, speakers=counts.with_batches_joined(), folds=None)

    def without_copies(self) -> "StateStats":
        """Return the statistics of one copy of each recording, if such a part has any frames."""
        return self.originals if self.originals and len(self.originals.contexts) else self
