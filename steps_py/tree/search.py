"""Finds the best question about the keys that one judge decides, for many nodes at a time."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Floats, Ints, batches
from steps_py.core.decision_tree import ValueSet
from steps_py.tree.cuts import Cuts
from steps_py.tree.judge import SCORED_AT_ONCE, Judge, Quorum
from steps_py.tree.node_sums import Remainder, ValueSums


class Stop(IntEnum):
    """Why a leaf was not split. Of several causes, the highest is the one reported."""

    NO_DATA = 0
    NOT_SPLIT = 1
    NO_QUESTION = 2
    GAIN = 3
    MIN_COUNT = 4
    SPEAKERS = 5
    MAX_LEAVES = 6


class Best(NamedTuple):
    """A node's best question among those allowed, and why the node stops if that gains too little."""

    gain: float
    key: int
    question: ValueSet
    stop: int


class Candidate(NamedTuple):
    key: int
    question: ValueSet
    gain: float
    rule: Stop
    """The one that refuses it; GAIN if none does."""
    yes_frames: float
    no_frames: float


class Search:
    def __init__(
        self, cuts: Cuts, judge: Judge, min_count: float, quorum: Quorum | None, refine: Mapping[int, int]
    ) -> None:
        self.cuts = cuts
        self.judge = judge
        self._min_count = min_count
        self._quorum = quorum
        self._refine_by_key = refine
        self._refine_passes = np.array([refine.get(key, 0) for key in cuts.keys])
        self.height = judge.height + (quorum.height if quorum else 0)

    def without_quorum(self) -> "Search":
        return Search(self.cuts, self.judge, self._min_count, None, self._refine_by_key)

    def batch_cost(self, sizes: Ints) -> Ints:
        """About how many numbers `best` touches for nodes of these sizes."""
        cost: Ints = (np.minimum(sizes, self.cuts.room) * len(self.cuts.keys) + sizes) * self.height
        return cost + self.cuts.size

    def best(
        self, nodes: Sequence[Ints], roots: Ints, remainders: Sequence[Remainder]
    ) -> tuple[list[Best], ValueSums]:
        """For the records of each node. Of equal questions, the lowest key's first one wins."""
        cuts, table = self.cuts, ValueSums(self.cuts, self._sums, nodes, remainders)
        askable = cuts.askable(table.present)
        pairs, keys = np.flatnonzero(askable), len(cuts.keys)
        asked = cuts.distinct(table.present, askable)
        refined = self._refine_passes[pairs % keys] > 0
        asked[:, -1] = asked.any(axis=1) | refined
        rows, columns = np.nonzero(asked)
        gains = np.full((askable.size, asked.shape[1]), -np.inf)
        stops = np.full(gains.shape, Stop.NO_QUESTION, np.int8)
        if len(rows):
            places = pairs[rows], columns
            gains[places], stops[places] = self._weigh(table, *places, roots[places[0] // keys])

        best_gains, choices = gains.max(axis=1), gains.argmax(axis=1).tolist()
        questions = {}
        for pair in pairs[refined].tolist():
            best_gains[pair], questions[pair] = self._refine(table, pair, gains[pair], roots[pair // keys])
        winners = best_gains.reshape(-1, keys).argmax(axis=1) + np.arange(0, askable.size, keys)
        reasons = stops.reshape(len(nodes), -1).max(axis=1)
        found = []
        for pair, gain, stop in zip(*(each.tolist() for each in (winners, best_gains[winners], reasons))):  # noqa: B905
            place = pair % keys
            if pair not in questions:
                questions[pair] = cuts.questions[place][choices[pair]] if gain > -np.inf else ()
            found.append(Best(gain, cuts.keys[place], questions[pair], stop))
        return found, table

    def weigh_each(self, records: Ints, root: int) -> list[Candidate]:
        """Every distinct way in which the questions cut one node, allowed or not."""
        cuts, table = self.cuts, ValueSums(self.cuts, self._sums, [records])
        askable, candidates = cuts.askable(table.present), []
        for place, first in zip(np.flatnonzero(askable), cuts.distinct(table.present, askable), strict=True):
            (sums, codes), asked = table.of_pair(int(place)), np.flatnonzero(first).tolist()
            yes = sums.T @ cuts.answers[codes][:, [*asked, -1]]
            gains, rules = self._assess(yes, np.array([len(asked) + 1]), np.full(len(asked) + 1, root))
            *frames, total = self.judge.occupancy(yes).tolist()
            candidates += [
                Candidate(
                    cuts.keys[place], cuts.questions[place][number], gain, Stop(rule), part, total - part
                )
                for number, gain, rule, part in zip(asked, gains.tolist(), rules, frames, strict=False)
            ]
        return candidates

    def _sums(self, records: Ints, slots: Ints, size: int) -> Floats:
        sums = self.judge.sums(records, slots, size)
        return np.hstack([sums, self._quorum.sums(records, slots, size)]) if self._quorum else sums

    def _weigh(self, table: ValueSums, pairs: Ints, questions: Ints, roots: Ints) -> tuple[Floats, Ints]:
        """The gain and the reason to stop of these questions. Each pair's last one takes all its values."""
        gains, rules = np.empty(len(pairs)), np.empty(len(pairs), int)
        ends = np.flatnonzero(questions == self.cuts.answers.shape[1] - 1) + 1
        counts, answers = np.diff(ends, prepend=0), self.cuts.answers
        spans = np.column_stack([pairs[ends - 1], ends - counts, ends]).tolist()
        for first, last in batches(counts * self.height, SCORED_AT_ONCE):
            block = slice(spans[first][1], spans[last - 1][2])
            yes = np.empty((self.height, block.stop - block.start))
            for pair, start, end in spans[first:last]:
                sums, codes = table.of_pair(pair)
                chosen = answers.take(codes, axis=0).take(questions[start:end], axis=1)
                np.matmul(sums.T, chosen, out=yes[:, start - block.start : end - block.start])
            gains[block], rules[block] = self._assess(yes, counts[first:last], roots[block])
        return self._allowed(gains, rules, roots)

    def _allowed(self, gains: Floats, rules: Ints, roots: Ints) -> tuple[Floats, Ints]:
        # A rule gets the blame only where it refused a split that was worth having.
        blamed = np.where(gains > self.judge.thresholds[roots], rules, Stop.GAIN)
        return np.where(rules == Stop.GAIN, gains, -np.inf), blamed

    def _assess(self, yes: Floats, counts: Ints, roots: Ints) -> tuple[Floats, Ints]:
        """The gain of each column of yes-sums, and the rule against it.

        The columns come in groups of `counts`, each of which ends with the sums of its whole node.
        """
        wholes = counts.cumsum() - 1
        no = yes.take(wholes, axis=1).repeat(counts, axis=1)
        no -= yes
        yes_scores = self.judge.score(yes)
        gains = (yes_scores + self.judge.score(no) - yes_scores[wholes].repeat(counts)).astype(float)
        gains[wholes] = gains[np.isnan(gains)] = -np.inf
        rules = np.full(len(gains), Stop.GAIN.value)
        if self._min_count:
            least = np.minimum(self.judge.occupancy(yes), self.judge.occupancy(no))
            rules[least < self._min_count] = Stop.MIN_COUNT
        if self._quorum:
            rules[self._quorum.missed(yes, roots) | self._quorum.missed(no, roots)] = Stop.SPEAKERS
        return gains, rules

    def _refine(self, table: ValueSums, pair: int, gains: Floats, root: int) -> tuple[float, ValueSet]:
        """Starting from the best question, move each value in turn to the other side if that gains."""
        cuts, (sums, codes) = self.cuts, table.of_pair(pair)
        place, gain = pair % len(cuts.keys), max(float(gains.max()), 0.0)
        question = cuts.questions[place][gains.argmax()] if gain else ()
        before = cuts.members(place, question)[codes]
        side = before.copy()
        for _ in range(self._refine_passes[place]):
            start, gain_before = 0, gain
            while start < len(side):
                signs = np.where(side[start:], -1, 1)
                yes = np.column_stack([(side @ sums)[:, None] + sums[start:].T * signs, sums.sum(axis=0)])
                roots = np.full(yes.shape[1], root)
                moved = self._allowed(*self._assess(yes, np.array([len(roots)]), roots), roots)[0][:-1]
                better = np.flatnonzero((moved > gain) & ((side.sum() + signs) % len(side) > 0))
                if not len(better):
                    break
                gain = float(moved[better[0]])
                start += int(better[0]) + 1
                side[start - 1] ^= True
            if gain == gain_before:
                break
        changed = cuts.values[place][codes[side != before] % cuts.room].tolist()
        return gain, tuple(sorted(set(question).symmetric_difference(changed)))
