"""Gives each pdf a class from the shared tree, and each output pdf an input pdf of its class."""

from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Floats, Ints
from steps_py.mapping.divergence import nearest

UNKNOWN = -1


class Vote(NamedTuple):
    node_of_pdf: Ints
    """The leaf with most of its frames, or UNKNOWN."""
    share_of_frames: float
    """That lie in their pdf's leaf."""
    share_of_pdfs: float
    """That lie wholly in one leaf."""


def vote(pdf_of_record: Ints, node_of_record: Ints, occupancy: Floats, pdfs: int) -> Vote:
    nodes = int(node_of_record.max()) + 1
    pairs, pair_of_record = np.unique(pdf_of_record * nodes + node_of_record, return_inverse=True)
    counts = np.bincount(pair_of_record, occupancy)
    pdf, node = np.divmod(pairs, nodes)
    order = np.lexsort([-counts, pdf])
    heard, firsts, leaves = np.unique(pdf[order], return_index=True, return_counts=True)
    node_of_pdf = np.full(pdfs, UNKNOWN)
    node_of_pdf[heard] = node[order[firsts]]
    return Vote(node_of_pdf, float(counts[order[firsts]].sum() / counts.sum()), float((leaves == 1).mean()))


def completed(node_of_pdf: Ints, moments: Floats) -> Ints:
    """A pdf of UNKNOWN class takes that of the nearest pdf that has one."""
    known, result = node_of_pdf != UNKNOWN, node_of_pdf.copy()
    result[~known] = node_of_pdf[known][nearest(moments[~known], moments[known])]
    return result


def partners(input_nodes: Ints, input_moments: Floats, output_nodes: Ints, output_moments: Floats) -> Ints:
    """The nearest input pdf of each output pdf's class or, if the class has none, of all."""
    found = np.empty(len(output_nodes), int)
    for node in np.unique(output_nodes):
        candidates = np.flatnonzero((input_nodes == node) | (node not in input_nodes))
        members = output_nodes == node
        found[members] = candidates[nearest(output_moments[members], input_moments[candidates])]
    return found
