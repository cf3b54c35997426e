"""A decision tree as a flat list of nodes, and the roots that one is grown from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Bools, Ints, spans
from steps_py.core.errors import StatetieError
from steps_py.core.statistics import ABSENT, PDF_CLASS

HOLE = -1
"""In place of a child, or of a pdf: the tree has no answer."""

ValueSet = tuple[int, ...]
Questions = dict[int, list[ValueSet]]
"""For each key, the sets of values that may be asked about."""


def pdf_class_questions(classes: int) -> list[ValueSet]:
    """Each prefix of the pdf classes, short of all."""
    return [tuple(range(size)) for size in range(1, classes)]


class Root(NamedTuple):
    """A line of roots.int: phones that share a tree, for all pdf classes if `shared`."""

    phones: ValueSet
    shared: bool = True
    split: bool = True


class Leaf(NamedTuple):
    pdf: int


class Split(NamedTuple):
    """Asks whether the key's value is among `values`. Its children are yes, then no."""

    key: int
    values: ValueSet
    children: list[int]


class Table(NamedTuple):
    """Goes to the child at the key's value."""

    key: int
    children: list[int]


Node = Leaf | Split | Table


@dataclass(frozen=True)
class DecisionTree:
    """Node 0 is the top, and children come after their parents. Leaves may share a pdf."""

    context_width: int
    central_position: int
    nodes: list[Node]

    @property
    def num_pdfs(self) -> int:
        return 1 + max((node.pdf for node in self.nodes if isinstance(node, Leaf)), default=-1)

    @cached_property
    def _router(self) -> "_Router":
        return _Router(self.nodes)

    def leaves(self, contexts: Ints) -> Ints:
        """The node that each context reaches, or HOLE. A row is the pdf class, then the window."""
        if contexts.ndim != 2 or contexts.shape[1] != self.context_width + 1:
            raise StatetieError(f"a context is a row of a pdf class and {self.context_width} phones")
        router, reached = self._router, np.zeros(len(contexts), int)
        rows = np.flatnonzero(router.asks[reached])
        while len(rows):
            at = reached[rows]
            reached[rows] = at = router.step(at, contexts[rows, router.key[at] + 1])
            rows = rows[router.asks[at]]
        return reached

    def path(self, context: Sequence[int]) -> list[int]:
        """The nodes that one context passes, to its leaf or to HOLE."""
        router, values, path = self._router, np.array(context), [0]
        while router.asks[path[-1]]:
            at = np.array(path[-1:])
            path += router.step(at, values[router.key[at] + 1]).tolist()
        return path

    def allows(self, states: Ints) -> Bools:
        """For rows of a phone, a pdf class and a pdf, whether some context leads there."""
        pairs, pair_of_state = np.unique(states[:, :2], axis=0, return_inverse=True)
        rows, leaves = self.reachable(pairs[:, 0], pairs[:, 1])
        size = max(self.num_pdfs, int(states[:, 2].max(initial=0)) + 1)
        return np.isin(pair_of_state.ravel() * size + states[:, 2], rows * size + self.pdfs_at(leaves))

    def reachable(self, phones: Ints, classes: Ints) -> tuple[Ints, Ints]:
        """Pairs of an index into these phones and pdf classes, and a leaf that some context reaches."""
        router, rows, at = self._router, np.arange(len(phones)), np.zeros(len(phones), int)
        found = [(rows[:0], at[:0])]
        while len(rows):
            done = ~router.asks[at] & (at != HOLE)
            found.append((rows[done], at[done]))
            rows, at = rows[router.asks[at]], at[router.asks[at]]
            key = router.key[at]
            known = (key == self.central_position) | (key == PDF_CLASS)
            values = np.where(key == PDF_CLASS, classes[rows], phones[rows])
            counts = router.count[at[~known]]
            rows = np.concatenate([rows[known], np.repeat(rows[~known], counts)])
            every_child = router.children[spans(router.first[at[~known]], counts)]
            at = np.concatenate([router.step(at[known], values[known]), every_child])
        return np.concatenate([rows for rows, _ in found]), np.concatenate([at for _, at in found])

    def pdfs(self, contexts: Ints) -> Ints:
        """The pdf of each context, or HOLE."""
        return self.pdfs_at(self.leaves(contexts))

    def pdfs_at(self, leaves: Ints) -> Ints:
        """The pdf of each of these nodes. HOLE stays HOLE."""
        pdf_of_node = [node.pdf if isinstance(node, Leaf) else HOLE for node in self.nodes]
        return np.array([*pdf_of_node, HOLE])[leaves]


class _Router:
    """The nodes as arrays, to take many contexts down a level at once. HOLE reads a spare last place."""

    def __init__(self, nodes: list[Node]) -> None:
        sets: dict[ValueSet, int] = {}
        children: list[int] = []
        columns = []
        for node in [*nodes, Leaf(HOLE)]:
            if isinstance(node, Leaf):
                columns.append((0, 0, 0, 0, 0))
                continue
            number = sets.setdefault(node.values, len(sets)) if isinstance(node, Split) else -1
            columns.append((1, node.key, number, len(children), len(node.children)))
            children += node.children
        asks, self.key, self._set, self.first, self.count = np.array(columns).T
        self.asks = asks > 0
        self.children = np.array([*children, HOLE])
        members = [(number << 32) + value for values, number in sets.items() for value in values]
        self._members = np.sort([*members, len(sets) + 1 << 32])

    def step(self, at: Ints, values: Ints) -> Ints:
        """The child that each value leads to."""
        sets = self._set[at]
        wanted = (sets << 32) + values
        branch = np.where(sets < 0, values, self._members[self._members.searchsorted(wanted)] != wanted)
        answered = (values > ABSENT) & (branch < self.count[at])
        return self.children[np.where(answered, self.first[at] + branch, -1)]
