"""Merges leaves within their roots, always the pair that costs least."""

import heapq
import math
from collections import deque
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Floats, Ints, batches, deal, ranks
from steps_py.core.parallel import MOST_SHARES, side_by_side, workers
from steps_py.tree.branches import Branch
from steps_py.tree.judge import SCORED_AT_ONCE, Judge

_PRICED_AT_ONCE = 1 << 16  # pairs
_PAIRS_PER_SHARE = 1 << 22


class _Merge(NamedTuple):
    cost: float
    pool: int
    kept: int
    gone: int


class _Account:
    """One judge's sums (columns) and scores for the leaves of a root, and last for no leaf at all."""

    def __init__(self, judge: Judge, root: int, records: Ints, leaf_of_record: Ints, leaves: int) -> None:
        self._judge = judge
        self._threshold = judge.thresholds[root]
        self._sums = judge.sums(records, leaf_of_record, leaves + 1).T.copy()
        self._scores = judge.score(self._sums)

    def _joint_scores(self, first: Ints, second: Ints) -> Floats:
        """`second` may be one leaf for all."""
        scores, step = np.empty(len(first), np.float32), 1 + SCORED_AT_ONCE // self._judge.height
        for start in range(0, len(first), step):
            joint = self._sums.take(first[start : start + step], axis=1)
            joint += self._sums.take(second if len(second) == 1 else second[start : start + step], axis=1)
            scores[start : start + step] = self._judge.score(joint)
        return scores

    def _costs(self, losses: Floats) -> Floats:
        """What merging loses, less the price of the leaf that it saves."""
        if not self._judge.criterion.folds:  # on its own frames, a merge gains only by rounding
            np.maximum(losses, 0, out=losses)
        costs: Floats = np.fmin(losses, np.inf).astype(float) - self._threshold  # NaN never merges
        return costs

    def costs(self, first: Ints, second: Ints) -> Floats:
        return self._costs(self._scores[first] + self._scores[second] - self._joint_scores(first, second))

    def merge(self, kept: int, gone: int, others: Ints) -> Floats:
        """Returns the costs of merging the joined leaf with each of the others."""
        self._sums[:, kept] += self._sums[:, gone]
        joint = self._joint_scores(np.concatenate([others, [-1]]), np.array([kept]))
        self._scores[kept] = joint[-1]
        return self._costs(self._scores[others] + joint[-1] - joint[:-1])


class _Pool:
    """The leaves of one root, and the cost of merging each pair."""

    def __init__(self, leaves: list[Branch], judges: list[Judge], pdf_classes: Ints) -> None:
        size = len(leaves)
        self._alive = np.ones(size, bool)
        records = np.concatenate([leaf.records for leaf in leaves])
        leaf_of_record = np.repeat(np.arange(size), [len(leaf.records) for leaf in leaves])
        self._accounts = [_Account(judge, leaves[0].root, records, leaf_of_record, size) for judge in judges]
        classes = pdf_classes[records]
        self._classes = np.zeros((size, classes.max() + 1), bool)
        self._classes[leaf_of_record, classes] = True
        self._costs = np.full((size, size), np.inf)
        for first, last in batches(np.arange(size), _PRICED_AT_ONCE):
            higher, lower = np.nonzero(np.tri(last - first, last, first - 1, dtype=bool))
            higher += first
            for account, mine in self._pairs_by_account(higher, lower):
                self._costs[higher[mine], lower[mine]] = account.costs(higher[mine], lower[mine])
        self._least = self._costs.min(axis=1)

    def _pairs_by_account(self, first: Ints, second: Ints | int) -> list[tuple[_Account, slice | Ints]]:
        """A second account judges the pairs that have no pdf class in common."""
        if len(self._accounts) == 1:
            return [(self._accounts[0], slice(None))]
        together = (self._classes[first] & self._classes[second]).any(axis=1)
        return list(zip(self._accounts, map(np.flatnonzero, (together, ~together)), strict=True))

    def cheapest(self, number: int) -> _Merge:
        kept = int(self._least.argmin())
        return _Merge(float(self._least[kept]), number, kept, int(self._costs[kept].argmin()))

    def merge(self, kept: int, gone: int) -> None:
        costs, least, alive = self._costs, self._least, self._alive
        self._classes[kept] |= self._classes[gone]
        alive[gone] = False
        stale = alive & ((costs[:, gone] == least) | (costs[:, kept] == least))
        costs[gone] = costs[:, gone] = least[gone] = np.inf
        everyone = np.flatnonzero(alive)
        everyone = everyone[everyone != kept]
        for account, mine in self._pairs_by_account(everyone, kept):
            others = everyone[mine]
            costs[np.maximum(others, kept), np.minimum(others, kept)] = account.merge(kept, gone, others)
        np.minimum(least, costs[:, kept], out=least)
        least[stale] = costs[stale].min(axis=1)


def _history(pools: dict[int, _Pool], least_merges: int, spare: int) -> list[_Merge]:
    """Cheapest first: the merges that cost nothing, at least `least_merges` in all, and `spare` more."""
    history: list[_Merge] = []
    queue = [pool.cheapest(number) for number, pool in pools.items()]
    heapq.heapify(queue)
    paying = False
    while queue and (merge := queue[0]).cost < math.inf:
        paying |= merge.cost > 0
        if paying and len(history) >= least_merges and (spare := spare - 1) < 0:
            break
        history.append(merge)
        pools[merge.pool].merge(merge.kept, merge.gone)
        heapq.heapreplace(queue, pools[merge.pool].cheapest(merge.pool))
    return history


class Merger:
    """Works out, side by side, all merges that can be asked for: those that cost nothing, those
    down to `least_count` leaves, and `spare` more.

    `judges` is the criterion's own and, if it has another, the one for leaves of different states.
    """

    def __init__(
        self, leaves: list[Branch], judges: list[Judge], pdf_classes: Ints, least_count: int, spare: int
    ) -> None:
        self.count, self.least_count = len(leaves), least_count
        self._grown = len(leaves)
        by_root: dict[int, list[Branch]] = {}
        for leaf in leaves:
            by_root.setdefault(leaf.root, []).append(leaf)
        groups = [group for group in by_root.values() if len(group) > 1]
        self._leaf_ids = [np.array([leaf.leaf_id for leaf in group]) for group in groups]
        self._owners = [np.arange(len(group)) for group in groups]

        pairs = np.array([len(group) ** 2 for group in groups])
        shares = min(max(workers(), int(pairs.sum()) // _PAIRS_PER_SHARE), len(groups), MOST_SHARES)
        share_of_group = deal(pairs, shares)

        def merge_share(share: int) -> list[_Merge]:
            numbers = np.flatnonzero(share_of_group == share).tolist()
            pools = {number: _Pool(groups[number], judges, pdf_classes) for number in numbers}
            return _history(pools, len(leaves) - least_count, spare)

        self._planned = deque(heapq.merge(*side_by_side(merge_share, shares)))

    def merge(self, most_cost: float = math.inf, least_count: int = 0) -> None:
        """Merge while the cheapest pair costs at most `most_cost` and over `least_count` leaves remain."""
        while self._planned and self.count > least_count and self._planned[0].cost <= most_cost:
            _, pool, kept, gone = self._planned.popleft()
            owner = self._owners[pool]
            owner[owner == gone] = kept
            self.count -= 1

    def pdf_of_leaf(self) -> Ints:
        """Numbered as in Kaldi: a root's groups take its lowest ids, which are then packed."""
        ids = np.arange(self._grown)
        for leaf_ids, owner in zip(self._leaf_ids, self._owners, strict=True):
            ids[leaf_ids] = leaf_ids[ranks(owner)[1]]
        return ranks(ids)[1].astype(int)
