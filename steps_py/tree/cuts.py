"""The questions about some keys, as the distinct ways in which they cut a node's values."""

import random

import numpy as np

from steps_py.core.arrays import Bools, Ints, ranks
from steps_py.core.decision_tree import Questions, ValueSet
from steps_py.core.statistics import ABSENT, StateStats


class Cuts:
    """A key is known by its place in `keys`, and a value by its rank among those that the key has.

    All keys get room for equally many values and questions, so that one call serves them all.
    """

    def __init__(self, stats: StateStats, questions: Questions) -> None:
        self.keys = sorted(questions)
        self.questions = [questions[key] for key in self.keys]
        seen, codes = zip(*(ranks(stats.values(key) - ABSENT) for key in self.keys), strict=True)
        self.values = [values + ABSENT for values in seen]
        self.room = max(map(len, self.values))
        self.codes = np.column_stack([rank + place * self.room for place, rank in enumerate(codes)])
        """For each record (row) and key, `room` times the key's place plus the value's rank."""
        self._members: dict[tuple[int, ValueSet], Bools] = {}
        self.answers = np.zeros((self.size, max(map(len, self.questions)) + 1))
        """1 where a code (row) answers yes. The last column is all ones, and gives a node's total."""
        for place, sets in enumerate(self.questions):
            for column, question in enumerate(sets):
                self.answers[:, column] += self.members(place, question)
        self.answers[:, -1] = 1
        self._may_lack = np.array([values[0] == ABSENT for values in self.values])
        # A set of values is known by the sum of their random marks, which float64 holds exactly.
        self._index_bits = self.answers.shape[1].bit_length()
        marks = 1 + (_scrambled(self.size) >> (64 - min(53, 63 - self._index_bits) + self.room.bit_length()))
        self._marked_answers = (self.answers * marks[:, None]).reshape(len(self.keys), self.room, -1)

    @property
    def size(self) -> int:
        """The number of codes."""
        return len(self.keys) * self.room

    def members(self, place: int, question: ValueSet) -> Bools:
        """Whether each code is a value of that key, and in the question."""
        if (members := self._members.get((place, question))) is None:
            values = self.values[place]
            wanted = np.zeros(max((int(values[-1]), *question[-1:])) + 2, bool)
            wanted[list(question)] = True
            members = self._members[place, question] = np.zeros(self.size, bool)
            members[place * self.room :][: len(values)] = wanted[values]  # ABSENT reads the spare last place
        return members

    def answer(self, key: int, question: ValueSet, records: Ints) -> Bools:
        place = self.keys.index(key)
        codes: Ints = self.codes[:, place][records]
        return self.members(place, question).take(codes)

    def askable(self, present: Bools) -> Bools:
        """By node and key, from which values are present by node, key and rank."""
        lacking = present[..., 0] & self._may_lack  # a key that any record lacks cannot be asked
        return np.asarray((np.count_nonzero(present, axis=-1) > 1) & ~lacking)

    def distinct(self, present: Bools, askable: Bools) -> Bools:
        """For each askable pair of a node and a key (row), the first question to make each cut."""
        marks = (present.swapaxes(0, 1) @ self._marked_answers).swapaxes(0, 1)[askable].astype(np.int64)
        ranked = np.minimum(marks, marks[:, -1:] - marks) << self._index_bits | np.arange(marks.shape[1])
        ranked.sort(axis=1)
        cuts = ranked >> self._index_bits
        # The last column's cut, like any that leaves one side empty, is 0 and sorts first.
        rows, places = np.nonzero(cuts[:, 1:] != cuts[:, :-1])
        first = np.zeros(marks.shape, bool)
        first[rows, ranked[rows, places + 1] & ((1 << self._index_bits) - 1)] = True
        return first


def _scrambled(count: int) -> Ints:
    """Random 64-bit numbers, the same in every run. Importing numpy.random would take longer."""
    return np.frombuffer(random.Random(0).randbytes(8 * count), np.uint64)
