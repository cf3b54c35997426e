"""Takes from the statistics what a leaf's mixture will model anyway: each speaker's own mean."""

from dataclasses import replace

import numpy as np

from steps_py.core.arrays import Ints, sum_rows
from steps_py.core.statistics import PDF_CLASS, StateStats

_DOUBT = 20.0  # frames; a speaker with this many is moved half the way


def centred(stats: StateStats, root_of_record: Ints) -> StateStats:
    """With each speaker moved to the common mean, in each root and pdf class."""
    cells = stats.speakers
    assert cells
    classes = stats.values(PDF_CLASS)
    state_of_cell = (root_of_record * (int(classes.max()) + 1) + classes)[cells.record]
    pairs, pair_of_cell = np.unique(state_of_cell * len(cells.names) + cells.speaker, return_inverse=True)
    states, state_of_pair = np.unique(pairs // len(cells.names), return_inverse=True)
    own = sum_rows(len(pairs), pair_of_cell, cells.moments)[:, : 1 + stats.dimension]
    common = sum_rows(len(states), state_of_pair, own)[state_of_pair]
    offsets = (own[:, 1:] - own[:, :1] * common[:, 1:] / common[:, :1]) / (own[:, :1] + _DOUBT)

    moments, shift = cells.moments.copy(), offsets[pair_of_cell]
    count, sums, squares = np.split(moments, [1, 1 + stats.dimension], axis=1)
    squares -= shift * sums
    sums -= shift * count
    squares -= shift * sums
    pooled = sum_rows(len(stats.contexts), cells.record, moments)
    return replace(stats, moments=pooled, speakers=replace(cells, moments=moments, finer=None))
