"""Deals speakers into the folds of cross-validation."""

from dataclasses import replace

import numpy as np

from steps_py.core.arrays import deal, spans, sum_rows
from steps_py.core.errors import StatetieError
from steps_py.core.statistics import ABSENT, SpeakerStats, StateStats


def units_for(cells: SpeakerStats, folds: int) -> SpeakerStats:
    """The coarsest of groups, speakers and batches of utterances that can fill the folds."""
    while len(cells.names) < folds and cells.finer:
        cells = cells.finer
    if len(cells.names) < 2:
        raise StatetieError("cross-validation needs two speakers, or several utterances of one")
    return cells


def in_folds(stats: StateStats, folds: int) -> StateStats:
    """The same statistics with each fold as one speaker."""
    cells = stats.speakers
    assert cells
    folds = min(folds, len(cells.names))
    places = cells.record * folds + deal(cells.frames, folds)[cells.speaker]
    # Silence is spread evenly over the folds. Otherwise one speaker's unusual silence ties its states.
    silence = np.flatnonzero((stats.contexts == ABSENT).any(axis=1))
    spread = spans(silence * folds, np.full(len(silence), folds))
    pairs, pair_of_cell = np.unique(np.concatenate([places, spread]), return_inverse=True)
    moments = sum_rows(len(pairs), pair_of_cell[: len(places)], cells.moments)
    moments[pair_of_cell[len(places) :]] = stats.moments[spread // folds] / folds
    names = tuple(map(str, range(folds)))
    return replace(stats, speakers=SpeakerStats(names, pairs // folds, pairs % folds, moments), folds=None)
