"""The outcome of building: a tree, and what growth found at each node."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Floats, Ints, sum_rows
from steps_py.core.decision_tree import HOLE, DecisionTree, Leaf, Root, Split
from steps_py.core.errors import StatetieError
from steps_py.core.statistics import StateStats
from steps_py.tree.branches import Branch
from steps_py.tree.likelihood import tied_likelihood
from steps_py.tree.search import Stop


class Verdict(NamedTuple):
    """What growth found at a node: the best gain allowed, the gain needed, and why a leaf stopped."""

    gain: float | None
    threshold: float | None
    stop: Stop | None


@dataclass(frozen=True)
class Tying:
    """A tree, and how it came about."""

    tree: DecisionTree
    verdicts: dict[int, Verdict]
    """By node, for each root and all below it."""
    node_of_record: Ints
    pdf_of_record: Ints
    root_of_pdf: Ints
    roots: list[Root]
    """One per stub leaf, so a not-shared line stands here once for each pdf class."""
    leaves_without_ceiling: int | None
    """What the method would have chosen, if `max_leaves` changed that and it is known."""
    gain: float
    """The log-likelihood that the tree's pdfs gain over one per root."""
    gain_before_merging: float
    moments: Floats
    """Those of all frames together."""
    leaves_before_rounding: int | None = None
    """The number of pdfs after merging, if rounding lowered it further."""
    original_frames: float | None = None
    """If the tree was grown without the copies of utt2uniq, the frames that it was grown from."""

    @property
    def stops(self) -> Counter[Stop]:
        return Counter(verdict.stop for verdict in self.verdicts.values() if verdict.stop is not None)


def assemble(
    stats: StateStats,
    stub: DecisionTree,
    lines: list[Root],
    tops: list[Branch],
    leaves: list[Branch],
    pdf_of_leaf: Ints,
    natural: int | None,
) -> Tying:
    """Hang the grown branches under the stub. `natural` is the leaf count before any ceiling."""
    nodes = list(stub.nodes)
    verdicts = {}
    node_of_leaf = np.empty(len(leaves), int)
    pending = [(index, tops[node.pdf]) for index, node in enumerate(nodes) if isinstance(node, Leaf)]
    for index, branch in pending:
        gain, threshold = (branch.gain, branch.threshold) if branch.key is not None else (None, None)
        verdicts[index] = Verdict(gain, threshold, None if branch.children else branch.stop)
        if branch.key is not None and branch.children:
            children = [len(nodes), len(nodes) + 1]
            nodes[index] = Split(branch.key, branch.question, children)
            nodes += [Leaf(HOLE)] * 2
            pending += zip(children, branch.children, strict=True)
        else:
            nodes[index] = Leaf(int(pdf_of_leaf[branch.leaf_id]))
            node_of_leaf[branch.leaf_id] = index

    leaf_of_record = np.empty(len(stats.contexts), int)
    for leaf in leaves:
        leaf_of_record[leaf.records] = leaf.leaf_id
    root_of_leaf = np.array([leaf.root for leaf in leaves])
    root_of_pdf = np.empty(pdf_of_leaf.max() + 1, int)
    root_of_pdf[pdf_of_leaf] = root_of_leaf
    moments = sum_rows(len(leaves), leaf_of_record, stats.moments)
    gains = _compute_gains(moments, root_of_leaf, pdf_of_leaf, stats.variance_floor)
    return Tying(
        DecisionTree(stub.context_width, stub.central_position, nodes),
        verdicts,
        node_of_leaf[leaf_of_record],
        pdf_of_leaf[leaf_of_record],
        root_of_pdf,
        lines,
        natural if natural and natural > len(root_of_pdf) else None,
        *gains,
        moments.sum(axis=0),
    )


def extend_to_copies(tying: Tying, stats: StateStats) -> Tying:
    """Return a `tying` of `stats.originals` with its records and gains restated for all of `stats`."""
    node_of_record = tying.tree.leaves(stats.contexts)
    if (node_of_record == HOLE).any():
        raise StatetieError(
            "a context-independent phone shares a root with other phones, and has data only in the copies "
            "of utt2uniq; give it a root of its own"
        )
    leaf_nodes, leaf_of_record = np.unique(node_of_record, return_inverse=True)
    moments = sum_rows(len(leaf_nodes), leaf_of_record, stats.moments)
    pdf_of_leaf = tying.tree.pdfs_at(leaf_nodes)
    gain, unmerged_gain = _compute_gains(
        moments, tying.root_of_pdf[pdf_of_leaf], pdf_of_leaf, stats.variance_floor
    )
    return replace(
        tying,
        node_of_record=node_of_record,
        pdf_of_record=pdf_of_leaf[leaf_of_record],
        gain=gain,
        gain_before_merging=unmerged_gain,
        moments=moments.sum(axis=0),
        original_frames=float(tying.moments[0]),
    )


def _compute_gains(
    leaf_moments: Floats, root_of_leaf: Ints, pdf_of_leaf: Ints, variance_floor: float
) -> tuple[float, float]:
    """Return the log-likelihood that the pdfs, and the unmerged leaves, gain over the roots."""
    at_roots, at_leaves, at_pdfs = (
        tied_likelihood(int(groups.max()) + 1, groups, leaf_moments, variance_floor)
        for groups in (root_of_leaf, np.arange(len(leaf_moments)), pdf_of_leaf)
    )
    return at_pdfs - at_roots, at_leaves - at_roots
