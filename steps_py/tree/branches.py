"""The nodes of a growing tree, and which of their splits a ceiling keeps."""

import heapq
import math
from dataclasses import dataclass

import numpy as np

from steps_py.core.arrays import Ints
from steps_py.core.decision_tree import ValueSet
from steps_py.tree.search import Stop


@dataclass(slots=True, eq=False)
class Branch:
    """A node, with the best question found for it. Only a leaf holds its records."""

    root: int
    records: Ints
    stop: Stop = Stop.NO_DATA
    key: int | None = None
    question: ValueSet = ()
    gain: float = -math.inf
    threshold: float = 0.0
    children: tuple["Branch", ...] = ()
    leaf_id: int = -1

    @property
    def margin(self) -> float:
        return self.gain - self.threshold


def beneath(tops: list[Branch]) -> list[Branch]:
    """The tops and all below them, level by level."""
    branches = list(tops)
    for branch in branches:
        branches += branch.children
    return branches


def leaves_of(tops: list[Branch]) -> list[Branch]:
    return [branch for branch in beneath(tops) if not branch.children]


def settle(tops: list[Branch], most_splits: float) -> tuple[list[Branch], list[Branch]]:
    """Keep the first `most_splits` in best-first order. Returns those, and the leaves by id.

    Ties and ids follow Kaldi: the higher root goes first, then the yes side; a yes child keeps
    its parent's id, and a no child takes the next one.
    """
    leaves = list(tops)
    splits: list[Branch] = []
    queue = []
    for top in tops:
        top.leaf_id = top.root
        if top.margin > 0:
            queue.append((-top.margin, -top.root, "", top))
    heapq.heapify(queue)
    while queue and len(splits) < most_splits:
        *_, path, branch = heapq.heappop(queue)
        splits.append(branch)
        yes, no = branch.children
        yes.leaf_id, no.leaf_id = branch.leaf_id, len(leaves)
        leaves[yes.leaf_id] = yes
        leaves.append(no)
        for child, turn in zip(branch.children, "01", strict=True):
            if child.margin > 0:
                heapq.heappush(queue, (-child.margin, -child.root, path + turn, child))
    for *_, branch in queue:
        _prune(branch)
    return splits, leaves


def _prune(branch: Branch) -> None:
    branch.records = np.sort(np.concatenate([leaf.records for leaf in leaves_of([branch])]))
    branch.children, branch.stop = (), Stop.MAX_LEAVES
