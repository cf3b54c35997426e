"""How the speakers spread over the pdfs of a tree."""

from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Bools, Ints
from steps_py.core.statistics import StateStats
from steps_py.tree.tying import Tying


class LeafSpeakers(NamedTuple):
    """By pdf."""

    present: Ints
    in_root: Ints
    dominated: Bools
    """Whether one speaker has more than half of the frames."""


def leaf_speakers(tying: Tying, stats: StateStats) -> LeafSpeakers:
    """Count over the statistics that the tree was grown from, to which the speaker rule applied."""
    pdf_of_record = tying.pdf_of_record
    if tying.original_frames:
        stats = stats.without_copies()
        pdf_of_record = tying.tree.pdfs(stats.contexts)
    assert stats.speakers
    present, largest = stats.speakers.spread(pdf_of_record, len(tying.root_of_pdf))
    in_root, _ = stats.speakers.spread(tying.root_of_pdf[pdf_of_record], len(tying.roots))
    frames = np.bincount(pdf_of_record, stats.occupancy, len(present))
    return LeafSpeakers(present, in_root[tying.root_of_pdf], 2 * largest > frames)
