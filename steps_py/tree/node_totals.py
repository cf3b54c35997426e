"""The statistics at every node of a tree, summed up from its leaves."""

from itertools import chain

import numpy as np

from steps_py.core.arrays import Floats, Ints, sum_rows
from steps_py.core.decision_tree import HOLE, DecisionTree, Leaf, Node
from steps_py.core.statistics import LEAST_PRESENCE, SpeakerStats, StateStats
from steps_py.tree.likelihood import log_likelihood


def _children(node: Node) -> list[int]:
    return [] if isinstance(node, Leaf) else [child for child in node.children if child != HOLE]


def _summed_up(tree: DecisionTree, rows: Floats) -> Floats:
    for index, node in reversed(list(enumerate(tree.nodes))):
        for child in _children(node):
            rows[index] += rows[child]
    return rows


def node_counts(
    tree: DecisionTree, stats: StateStats, node_of_record: Ints
) -> tuple[list[float], list[int] | None]:
    """The occupancy of each node, and how many speakers it has if they are known."""
    totals = _summed_up(tree, np.bincount(node_of_record, stats.occupancy, len(tree.nodes)).astype(float))
    frames = [round(total, 3) for total in totals.tolist()]
    return frames, _speaker_counts(tree, stats.speakers, node_of_record) if stats.speakers else None


def _speaker_counts(tree: DecisionTree, cells: SpeakerStats, node_of_record: Ints) -> list[int]:
    """Depth first, so that only one path's nodes hold a number for each speaker."""
    order, pending = [], [0]
    while pending:
        order.append(index := pending.pop())
        pending += _children(tree.nodes[index])
    order.reverse()
    slots = np.argsort(order)[node_of_record]
    own = chain.from_iterable(cells.blocks(np.arange(len(slots)), slots, len(order)))
    counts, finished = [0] * len(order), list[Floats]()
    for index, row in zip(order, own, strict=True):
        for _ in _children(tree.nodes[index]):
            row += finished.pop()
        finished.append(row.copy())
        counts[index] = int(np.count_nonzero(row >= LEAST_PRESENCE))
    return counts


def node_gains(tree: DecisionTree, stats: StateStats, node_of_record: Ints) -> Floats:
    """The pooled log-likelihood that each node's question gains."""
    moments = _summed_up(tree, sum_rows(len(tree.nodes), node_of_record, stats.moments))
    scores = [*log_likelihood(moments.T, stats.variance_floor).tolist(), 0.0]  # the last is HOLE's
    return np.array(
        [
            0.0 if isinstance(node, Leaf) else sum(scores[child] for child in node.children) - scores[index]
            for index, node in enumerate(tree.nodes)
        ]
    )
