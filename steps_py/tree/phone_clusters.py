"""Finds questions by clustering phones that sound alike."""

from collections.abc import Sequence

import numpy as np

from steps_py.core.arrays import Floats, Ints, add_rows
from steps_py.core.decision_tree import ValueSet
from steps_py.core.errors import StatetieError
from steps_py.core.statistics import PDF_CLASS, StateStats
from steps_py.tree.likelihood import log_likelihood

_STARTS = 10
_MOVES_PER_POINT = 5
_LEAST_IMPROVEMENT = 1e-3


class PhoneClusters:
    """Sets of phones, each with the frames of its chosen pdf classes. Nothing here is random."""

    def __init__(
        self, stats: StateStats, sets: Sequence[ValueSet], centre: int = 1, pdf_classes: Sequence[int] = (1,)
    ) -> None:
        phones, classes = stats.values(centre), stats.values(PDF_CLASS)
        set_of_phone = np.full(max(phones.max(), *map(max, sets)) + 1, len(sets))
        for index, members in enumerate(sets):
            set_of_phone[list(members)] = index
        owners = set_of_phone[phones]
        chosen = np.isin(classes, pdf_classes)
        # A set without those classes, such as a phone of one state, is known by all its frames.
        chosen |= np.bincount(owners, chosen, len(sets) + 1)[owners] == 0
        self._sets = sets
        self._floor = stats.variance_floor
        moments = np.zeros((len(sets) + 1, stats.moments.shape[1]))
        add_rows(moments, owners[chosen], stats.moments, np.flatnonzero(chosen))
        self._moments = moments[:-1]
        self._heard = np.flatnonzero(self._moments[:, 0] > 0)

    def questions(self) -> list[ValueSet]:
        """The groups from splitting in two again and again, larger first, then sets without data."""
        groups: list[Ints] = [self._heard]
        for group in groups:
            if len(group) > 1:
                side = self._partition(self._moments[group], 2)
                groups += [group[side == 0], group[side == 1]]
        return list(dict.fromkeys([*map(self._phones, groups[1:]), *self._sets]))

    def classes(self, count: int) -> list[ValueSet]:
        """A partition into `count` classes. Sets without data join the first."""
        if not 0 < count <= len(self._heard):
            raise StatetieError(f"cannot make {count} classes of the {len(self._heard)} phone sets with data")
        owners = np.zeros(len(self._sets), int)
        owners[self._heard] = self._partition(self._moments[self._heard], count)
        return [self._phones(np.flatnonzero(owners == number)) for number in range(count)]

    def _phones(self, group: Ints) -> ValueSet:
        return tuple(sorted(phone for index in group for phone in self._sets[index]))

    def _score(self, moments: Floats) -> Floats:
        """For moments along the last axis."""
        return log_likelihood(moments.reshape(-1, moments.shape[-1]).T, self._floor).reshape(
            moments.shape[:-1]
        )

    def _partition(self, points: Floats, count: int) -> Ints:
        """The best of several starts, each improved by its best move of one point until none helps."""
        if count in (1, len(points)):
            return np.arange(len(points)) % count
        firsts = np.argsort(-points[:, 0], kind="stable")[:_STARTS]
        owners = np.array([self._start(points, first, count) for first in firsts])
        starts, indices = np.arange(len(owners))[:, None], np.arange(len(points))
        for _ in range(_MOVES_PER_POINT * len(points)):
            member = owners[:, None, :] == np.arange(count)[:, None]  # start, cluster, point
            sums = member @ points
            scores = self._score(sums)
            changes = self._score(sums[:, :, None] + np.where(member, -1, 1)[..., None] * points)
            changes -= scores[..., None]
            gains = changes + changes[starts, owners, indices][:, None]
            alone = member.sum(axis=2)[starts, owners] == 1
            gains[member | alone[:, None]] = -np.inf
            moves = gains.reshape(len(owners), -1)
            moving = moves.max(axis=1) > _LEAST_IMPROVEMENT
            if not moving.any():
                break
            clusters, moved = np.divmod(moves[moving].argmax(axis=1), len(points))
            owners[moving, moved] = clusters
        best: Ints = owners[scores.sum(axis=1).argmax()]
        return best

    def _start(self, points: Floats, first: int, count: int) -> Ints:
        """Give each point to the nearest of `count` points that lie far apart."""
        units = points / points[:, :1]
        alone = self._score(units)
        seeds = [first]
        distances = []
        for _ in range(count):
            distances.append(alone + alone[seeds[-1]] - self._score(units + units[seeds[-1]]))
            distances[-1][seeds[-1]] = -np.inf
            seeds.append(int(np.min(distances, axis=0).argmax()))
        nearest: Ints = np.argmin(distances, axis=0)
        return nearest
