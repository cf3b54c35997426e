"""Divides one accumulation into training and held-out statistics."""

from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Bools, sum_rows
from steps_py.core.errors import StatetieError
from steps_py.core.statistics import SpeakerStats, StateStats

_ONE_IN = 5


class Division(NamedTuple):
    train: StateStats
    held_out: StateStats
    speakers: list[str]
    """Those held out; none if a lone speaker's utterances were."""


def speakers_to_hold_out(speakers: int) -> int:
    return max(1, round(speakers / _ONE_IN))


def hold_out(stats: StateStats) -> Division:
    """A fifth of the speakers, evenly spaced by size so that they are like the rest."""
    speakers = stats.speakers
    assert speakers
    cells = speakers.with_batches_apart()
    units = speakers if len(speakers.names) > 1 else cells
    if (count := len(units.names)) < 2:
        raise StatetieError("there are too few utterances to hold any out; name a dev set")
    wanted = speakers_to_hold_out(count)
    ranks = (2 * np.arange(wanted) + 1) * count // (2 * wanted)
    chosen = sorted(units.names[unit] for unit in np.argsort(units.frames, kind="stable")[ranks])
    held = np.isin(cells.owners if units is speakers else cells.names, chosen)
    return Division(
        _part(stats, cells, ~held), _part(stats, cells, held), chosen if units is speakers else []
    )


def _part(stats: StateStats, cells: SpeakerStats, wanted: Bools) -> StateStats:
    kept = wanted[cells.speaker]
    records, record_of_cell = np.unique(cells.record[kept], return_inverse=True)
    names = tuple(name for name, stays in zip(cells.names, wanted, strict=True) if stays)
    own = SpeakerStats(
        names, record_of_cell, (np.cumsum(wanted) - 1)[cells.speaker[kept]], cells.moments[kept]
    )
    moments = sum_rows(len(records), record_of_cell, own.moments)
    return StateStats(stats.contexts[records], moments, stats.variance_floor, own.with_batches_joined())
