"""A criterion bound to statistics: sums records in the form that it needs, and scores the sums."""

import numpy as np

from steps_py.core.arrays import Bools, Floats, Ints, sum_rows
from steps_py.core.statistics import LEAST_PRESENCE, StateStats
from steps_py.tree.criteria import Criterion

SCORED_AT_ONCE = 1 << 17  # numbers; fits the processor's cache
_LEAST_SCORE = -1e37  # a few add up in single precision; held-out frames can score far lower


class Tally:
    """Sums records into slots."""

    def __init__(self, stats: StateStats) -> None:
        self.stats = stats

    def moments(self, records: Ints, slots: Ints, size: int, by_speaker: bool) -> Floats:
        """A row per slot: its moments, for one speaker after the other if `by_speaker`."""
        if not by_speaker:
            return sum_rows(size, slots, self.stats.moments, records)
        speakers = self.stats.speakers
        assert speakers
        cells, places = speakers.cells(records, slots)
        sums = sum_rows(size * len(speakers.names), places, speakers.moments, cells)
        return sums.reshape(size, len(speakers.names) * sums.shape[1])

    def occupancy(self, records: Ints, slots: Ints, size: int, by_speaker: bool) -> Floats:
        """A row per slot, with a column per speaker if `by_speaker`, or else just one."""
        if not by_speaker:
            return np.bincount(slots, self.stats.occupancy[records], size).reshape(size, 1).astype(float)
        assert self.stats.speakers
        return self.stats.speakers.occupancy_of(records, slots, size)


class Judge:
    """Knows each root's threshold. Sums come to it as columns, one per candidate leaf."""

    def __init__(self, criterion: Criterion, tally: Tally, root_of_record: Ints, roots: int) -> None:
        self.criterion = criterion
        self._tally = tally
        stats = tally.stats
        occupancy = tally.occupancy(
            np.arange(len(root_of_record)), root_of_record, roots, criterion.by_speaker
        )
        self.thresholds = np.array([criterion.threshold(row, stats.dimension) for row in occupancy])
        self._shape = occupancy.shape[1], stats.moments.shape[1]
        self.height = self._shape[0] * self._shape[1]

    def sums(self, records: Ints, slots: Ints, size: int) -> Floats:
        """A row of `height` numbers per slot."""
        return self._tally.moments(records, slots, size, self.criterion.by_speaker)

    def occupancy(self, sums: Floats) -> Floats:
        total: Floats = sums[: self.height : self._shape[1]].sum(axis=0)
        return total

    def score(self, sums: Floats) -> Floats:
        # Single precision, as in Kaldi: gains that differ only by the order of a sum then tie,
        # and the first question wins.
        moments = sums[: self.height].reshape(*self._shape, sums.shape[1])
        scores = self.criterion.score(moments, self._tally.stats.variance_floor)
        return np.maximum(scores, _LEAST_SCORE).astype(np.float32)


class Quorum:
    """The rule that each side of a split keeps a share of its root's speakers, in each language."""

    def __init__(
        self, share: float, tally: Tally, root_of_record: Ints, roots: int, language_of_speaker: Ints | None
    ) -> None:
        self._tally = tally
        occupancy = self.sums(np.arange(len(root_of_record)), root_of_record, roots)
        self.height = occupancy.shape[1]
        languages = np.zeros(self.height, int) if language_of_speaker is None else language_of_speaker
        self._speaks = (languages == np.unique(languages)[:, None]).astype(np.float32)
        heard = self._present(occupancy.T).astype(float)
        self._needed = np.maximum(np.ceil(share * heard - 1e-9), heard > 0)

    def _present(self, occupancy: Floats) -> Floats:
        """From a row per speaker to the number present of each language."""
        counts: Floats = self._speaks @ (occupancy >= LEAST_PRESENCE)
        return counts

    def sums(self, records: Ints, slots: Ints, size: int) -> Floats:
        return self._tally.occupancy(records, slots, size, by_speaker=True)

    def missed(self, sums: Floats, roots: Ints) -> Bools:
        """For columns that end in this rule's sums."""
        return np.asarray((self._present(sums[-self.height :]) < self._needed[:, roots]).any(axis=0))
