"""Sums the records of nodes by their value for each key."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Bools, Floats, Ints
from steps_py.tree.cuts import Cuts


class KeptSums(NamedTuple):
    """One node's part of a `ValueSums`."""

    counts: Ints
    codes: Ints
    sums: Floats


class Remainder(NamedTuple):
    """A node is what remains of its parent without its sibling."""

    node: int
    sibling: int
    parent: KeptSums


class ValueSums:
    """A row of `sums` for each value in each node, but not for keys that have only one value there.

    Nodes among the `remainders` cost a subtraction instead of a pass over their records.
    """

    def __init__(
        self,
        cuts: Cuts,
        add_up: Callable[[Ints, Ints, int], Floats],
        nodes: Sequence[Ints],
        remainders: Sequence[Remainder] = (),
    ) -> None:
        self._keys = len(cuts.keys)
        direct = list(nodes)
        for remainder in remainders:
            direct[remainder.node] = nodes[0][:0]
        records = np.concatenate(direct)
        firsts = np.repeat(np.arange(len(nodes)) * cuts.size, [len(own) for own in direct])
        places = cuts.codes.take(records, axis=0) + firsts[:, None]
        self._counts = np.bincount(places.ravel(), minlength=len(nodes) * cuts.size).reshape(len(nodes), -1)
        for node, sibling, parent in remainders:
            self._counts[node] = parent.counts - self._counts[sibling]
        self.present: Bools = (self._counts > 0).reshape(len(nodes), self._keys, cuts.room)
        """By node, key and the value's rank."""

        variety = np.count_nonzero(self.present, axis=2)
        summed = variety > 1
        summed[[each.sibling for each in remainders]] |= summed[[each.node for each in remainders]]
        places_of_rows = np.flatnonzero(self.present & summed[..., None])
        self.codes = places_of_rows % cuts.size
        self.edges: list[int] = [0, *np.cumsum(variety * summed).tolist()]
        """Where the rows of each node's keys start, one node after the other."""
        entries = np.array([len(own) for own in nodes]) * summed.sum(axis=1)
        self.records_per_row: list[float] = (entries / np.maximum((variety * summed).sum(axis=1), 1)).tolist()
        """By node."""
        row_of_place = np.full(self._counts.size, -1)
        row_of_place[places_of_rows] = np.arange(len(places_of_rows))
        rows = row_of_place.take(places.ravel())
        used = np.flatnonzero(rows >= 0)
        self.sums = add_up(records.take(used // self._keys), rows.take(used), len(places_of_rows))

        for node, sibling, parent in remainders:
            own, other = self._rows(node), self._rows(sibling)
            rest = parent.sums  # nothing needs the parent's sums after this
            rest[parent.codes.searchsorted(self.codes[other])] -= self.sums[other]
            rest.take(parent.codes.searchsorted(self.codes[own]), axis=0, out=self.sums[own], mode="clip")

    def _rows(self, node: int) -> slice:
        return slice(self.edges[node * self._keys], self.edges[(node + 1) * self._keys])

    def of_pair(self, pair: int) -> tuple[Floats, Ints]:
        """The sums and codes of one key in one node. Pairs are numbered node by node."""
        rows = slice(self.edges[pair], self.edges[pair + 1])
        return self.sums[rows], self.codes[rows]

    def kept(self, node: int) -> KeptSums:
        rows = self._rows(node)
        return KeptSums(self._counts[node].copy(), self.codes[rows].copy(), self.sums[rows].copy())
