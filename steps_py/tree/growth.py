"""The grower: splits the leaves of all roots, best first."""

import heapq
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from steps_py.core.arrays import Bools, batches, deal, sparse_arrays
from steps_py.core.parallel import MOST_SHARES, shared_zeros, side_by_side, workers
from steps_py.core.progress import Advance
from steps_py.tree.branches import Branch, beneath
from steps_py.tree.node_sums import KeptSums, Remainder
from steps_py.tree.search import Search, Stop

_SPLITS_PER_ROUND = 64
_SUMMED_AT_ONCE = 1 << 21  # numbers
_NUMBERS_PER_SHARE = 1 << 25
# A node keeps its sums for its children only where that saves time and takes little memory.
_RECORDS_PER_KEPT_SUM = 15
_NO_RECORDS = np.zeros(0, int)

_Kept = dict[Search, KeptSums]


class _Family(NamedTuple):
    """A top, or two siblings with their parent's priority and whatever sums it kept."""

    branches: tuple[Branch, ...]
    priority: float
    parent_sums: _Kept


class _Bar:
    """The priority that a split needs to be among the first `most`, by what all shares have found."""

    def __init__(self, most: float, shares: int, most_nodes: int) -> None:
        self._most = max(most, 1)
        if most < math.inf:
            self._counts, self._found = shared_zeros(shares, 1)[:, 0], shared_zeros(shares, most_nodes)

    def after(self, share: int, priorities: list[float]) -> float:
        if self._most == math.inf:
            return 0.0
        self._found[share, int(self._counts[share]) :][: len(priorities)] = priorities
        self._counts[share] += len(priorities)
        known = np.concatenate([self._found[other, : int(count)] for other, count in enumerate(self._counts)])
        rank = len(known) - int(self._most)
        return float(np.partition(known, rank)[rank]) if rank > 0 else 0.0


def grow(tops: list[Branch], searches: list[Search], most_splits: float, advance: Advance) -> list[Branch]:
    """These tops, with every split that is worth having and may be among the first `most_splits`.

    Roots are dealt into shares, which grow side by side and many nodes per round; `settle` restores
    the best-first order. That reaches a node no sooner than the least margin on the way to it, its priority.
    """
    sizes = np.array([len(top.records) for top in tops], int)
    shares = workers()
    if most_splits == math.inf:  # then no share need know another, and more of them take less memory
        numbers = int(sizes.sum()) * sum(search.height for search in searches)
        shares = min(shares * (1 + numbers // shares // _NUMBERS_PER_SHARE), MOST_SHARES)
    shares = max(min(shares, len(tops)), 1)
    share_of_top, bar = deal(sizes, shares), _Bar(most_splits, shares, 2 * int(sizes.sum()) + 1)

    sparse_arrays()  # or each share would import them

    def grow_share(share: int) -> list[tuple[Any, ...]]:
        own = [top for top, dealt in zip(tops, share_of_top, strict=True) if dealt == share]
        _grow(own, searches, bar, share, advance)
        return _flattened(own)

    return [top for rows in side_by_side(grow_share, shares) for top in _restored(rows)]


def _grow(tops: list[Branch], searches: list[Search], bar: _Bar, share: int, advance: Advance) -> None:
    waiting: list[tuple[float, int, Branch, _Kept]] = []
    arrival = itertools.count()
    families = [_Family((top,), math.inf, {}) for top in tops]
    while families:
        kept, priorities = _examine(families, searches, keep_sums=True), []
        for branches, limit, _ in families:
            for branch in branches:
                if branch.margin > 0:
                    priorities.append(min(limit, branch.margin))
                    heapq.heappush(waiting, (-priorities[-1], next(arrival), branch, kept[branch]))
        families, least = [], bar.after(share, priorities)
        while waiting and len(families) < _SPLITS_PER_ROUND and -waiting[0][0] >= least:
            negated, _, branch, sums = heapq.heappop(waiting)
            _split(branch, searches)
            families.append(_Family(branch.children, -negated, sums))
        advance(len(families))


def answers(branch: Branch, searches: list[Search]) -> Bools:
    """Whether each of its records answers yes to the branch's best question."""
    cuts = next(search.cuts for search in searches if branch.key in search.cuts.keys)
    assert branch.key is not None
    return cuts.answer(branch.key, branch.question, branch.records)


def _split(branch: Branch, searches: list[Search]) -> None:
    yes = answers(branch, searches)
    branch.children = tuple(Branch(branch.root, branch.records.compress(side)) for side in (yes, ~yes))
    branch.records = _NO_RECORDS


def examine(branches: list[Branch], searches: list[Search]) -> None:
    _examine([_Family((branch,), math.inf, {}) for branch in branches], searches, keep_sums=False)


def _examine(families: list[_Family], searches: list[Search], keep_sums: bool) -> dict[Branch, _Kept]:
    """Find each branch's best question, in batches that bound memory. Returns the sums worth keeping."""
    kept: dict[Branch, _Kept] = {branch: {} for family in families for branch in family.branches}
    for branch in kept:
        branch.stop = Stop.NO_QUESTION
    sizes = np.array([[len(branch.records) for branch in family.branches] for family in families])
    larger = sizes.argmax(axis=1).tolist()
    for search in searches:
        thresholds = search.judge.thresholds.tolist()
        for first, last in batches(search.batch_cost(sizes).sum(axis=1), _SUMMED_AT_ONCE):
            branches = [branch for family in families[first:last] for branch in family.branches]
            remainders = [
                Remainder(2 * index + side, 2 * index + 1 - side, parent)
                for index, side in enumerate(larger[first:last])
                if (parent := families[first + index].parent_sums.pop(search, None))
            ]
            roots = np.array([branch.root for branch in branches])
            found, table = search.best([branch.records for branch in branches], roots, remainders)
            for node, (branch, best) in enumerate(zip(branches, found, strict=True)):
                if best.stop > branch.stop:
                    branch.stop = Stop(best.stop)
                if best.gain - thresholds[branch.root] > branch.margin:
                    branch.gain, branch.key, branch.question, _ = best
                    branch.threshold = thresholds[branch.root]
                if keep_sums and branch.margin > 0 and table.records_per_row[node] > _RECORDS_PER_KEPT_SUM:
                    kept[branch][search] = table.kept(node)
    return kept


def _flattened(tops: list[Branch]) -> list[tuple[Any, ...]]:
    """As plain rows, which pass between processes quickly and at any depth."""
    return [
        (
            each.root,
            each.records.tobytes(),
            int(each.stop),
            each.key,
            each.question,
            each.gain,
            each.threshold,
        )
        for each in beneath(tops)
    ]


def _restored(rows: list[tuple[Any, ...]]) -> list[Branch]:
    stops = list(Stop)
    branches = [Branch(root, np.frombuffer(own, int), stops[stop], *rest) for root, own, stop, *rest in rows]
    parents = [branch for branch in branches if not len(branch.records)]
    tops = len(branches) - 2 * len(parents)
    for index, parent in enumerate(parents):
        parent.children = tuple(branches[tops + 2 * index : tops + 2 * index + 2])
    return branches[:tops]
