"""Who stood in the way of the splits that the speaker rule refused."""

from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Floats, Ints
from steps_py.core.statistics import LEAST_PRESENCE
from steps_py.tree.branches import Branch
from steps_py.tree.growth import answers, examine
from steps_py.tree.judge import Tally
from steps_py.tree.search import Search


class Refusals(NamedTuple):
    speaker_names: tuple[str, ...]
    by_speaker: Ints
    """For each speaker, how many of those splits would have left a side without them."""
    quorums: Floats
    """For each split, the highest quorum that allows it."""


def refusals(
    stopped: list[Branch], free_searches: list[Search], tally: Tally, root_of_record: Ints
) -> Refusals | None:
    """`free_searches` know no speaker rule, so they find the split that each leaf would have made."""
    retried = [Branch(leaf.root, leaf.records) for leaf in stopped]
    if retried:
        examine(retried, free_searches)
    wanted = [branch for branch in retried if branch.margin > 0]
    if not wanted:
        return None
    records = np.concatenate([branch.records for branch in wanted])
    sides = np.concatenate([2 * i + answers(branch, free_searches) for i, branch in enumerate(wanted)])
    present = tally.occupancy(records, sides, 2 * len(wanted), by_speaker=True) >= LEAST_PRESENCE
    present = present.reshape(len(wanted), 2, -1)
    assert tally.stats.speakers
    in_root = tally.stats.speakers.presence(root_of_record, int(root_of_record.max()) + 1)
    in_root = in_root[[branch.root for branch in wanted]]
    return Refusals(
        tally.stats.speakers.names,
        (in_root & ~present.all(axis=1)).sum(axis=0),
        present.sum(axis=2).min(axis=1) / np.maximum(in_root.sum(axis=1), 1),
    )
