"""Describes a tree that was grown elsewhere, in the terms of these statistics."""

from collections.abc import Mapping, Sequence

import numpy as np

from steps_py.core.decision_tree import HOLE, DecisionTree, Root
from steps_py.core.errors import StatetieError
from steps_py.core.phones import PhoneNames
from steps_py.core.statistics import StateStats
from steps_py.tree.likelihood import tied_likelihood
from steps_py.tree.stub import stub_tree
from steps_py.tree.tying import Tying


def adopt(
    tree: DecisionTree,
    stats: StateStats,
    roots: Sequence[Root],
    class_counts: Mapping[int, int],
    centre: int,
    names: PhoneNames,
) -> Tying:
    """Refuses a tree that is for another context, phone set or topology."""
    if (tree.context_width, tree.central_position) != (stats.context_width, centre):
        raise StatetieError(
            f"its context width and central position are {tree.context_width} and {tree.central_position}, "
            f"but this stage's are {stats.context_width} and {centre}"
        )
    states = [(state, phone) for phone, count in class_counts.items() for state in range(count)]
    alone = np.zeros((len(states), 1 + tree.context_width), int)
    alone[:, [0, 1 + centre]] = states
    contexts = np.concatenate([stats.contexts, alone])
    reached = tree.leaves(contexts)
    if unanswered := np.unique(contexts[reached == HOLE, 1 + centre]).tolist():
        raise StatetieError(f"it has no pdf for some contexts of these phones: {names.listing(unanswered)}")
    if tree.num_pdfs > len(tree.nodes):
        raise StatetieError(f"it has a pdf id of {tree.num_pdfs - 1}, but only {len(tree.nodes)} nodes")

    stub, lines = stub_tree(roots, class_counts, tree.context_width, centre)
    node_of_record = reached[: len(stats.contexts)]
    root_of_record, pdf_of_record = stub.pdfs(stats.contexts), tree.pdfs_at(node_of_record)
    root_of_pdf = np.zeros(tree.num_pdfs, int)
    root_of_pdf[pdf_of_record] = root_of_record
    at_roots, at_pdfs = (
        tied_likelihood(groups.max() + 1, groups, stats.moments, stats.variance_floor)
        for groups in (root_of_record, pdf_of_record)
    )
    gain = at_pdfs - at_roots
    return Tying(
        tree,
        {},
        node_of_record,
        pdf_of_record,
        root_of_pdf,
        lines,
        None,
        gain,
        gain,
        stats.moments.sum(axis=0),
    )
