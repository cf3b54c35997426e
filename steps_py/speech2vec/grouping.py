"""Groups unit vectors that are alike, without being told how many groups there are."""

import math
from itertools import pairwise

import faiss
import numpy as np

from steps_py.core.arrays import Floats, Ints, add_rows, in_parts
from steps_py.core.progress import progress

_PROBED = 6
_AT_ONCE = 4096
_POINTS_PER_CELL = 24


class Groups:
    """The centres of the groups, filed in `cells` so that a search need look at only a few."""

    def __init__(self, cells: Floats, centres: Floats) -> None:
        self.cells, self.centres = cells, centres
        coarse = faiss.IndexFlatIP(cells.shape[1])
        coarse.add(cells)
        self._index = faiss.IndexIVFFlat(coarse, cells.shape[1], len(cells), faiss.METRIC_INNER_PRODUCT)
        self._index.nprobe = _PROBED
        self._index.add(centres)

    def nearest(self, points: Floats) -> tuple[Floats, Ints]:
        """The cosine and the number of each point's nearest centre; -1 if there is none near."""
        cosines, numbers = self._index.search(points.astype(np.float32), 1)
        return cosines[:, 0], numbers[:, 0]

    def take_in(self, points: Floats, least_cosine: float) -> Ints:
        """The group of each point. Those that are near no centre found new groups."""
        points = points.astype(np.float32)
        cosines, numbers = self.nearest(points)
        waiting = np.flatnonzero(cosines < least_cosine)
        among = faiss.IndexFlatIP(points.shape[1])
        among.add(points[waiting])
        limits, _, alike = among.range_search(points[waiting], least_cosine)
        leader = np.full(len(waiting), -1)
        for place, (start, end) in enumerate(pairwise(limits.tolist())):
            if leader[place] < 0:
                if end - start > 1:
                    leader[alike[start:end][leader[alike[start:end]] < 0]] = place
                leader[place] = place
        leaders, numbers[waiting] = np.unique(leader, return_inverse=True)
        numbers[waiting] += self._index.ntotal
        self._index.add(points[waiting[leaders]])
        return numbers


def find_groups(points: Floats, least_cosine: float, seed: int) -> tuple[Groups, Ints]:
    """Each point joins the nearest centre or founds a group. Then centres that have drifted together
    are joined in the same way, largest first, and every point chooses again."""
    rng, size = np.random.default_rng(seed), points.shape[1]
    cells = max(1, min(2 * math.isqrt(len(points)), len(points) // (50 * _POINTS_PER_CELL)))
    coarse = faiss.Kmeans(size, cells, niter=8, spherical=True, seed=seed, min_points_per_centroid=1)
    order = rng.permutation(len(points))
    coarse.train(points[order[: 4 * _POINTS_PER_CELL * cells]].astype(np.float32))
    centroids = np.asarray(coarse.centroids)

    def grouped(start: Floats, members: Floats, order: Ints) -> Ints:
        groups, numbers = Groups(centroids, start), np.empty(len(members), int)
        with progress("Grouping", "sounds", len(order)) as advance:
            for part in in_parts(order, _AT_ONCE):
                numbers[part] = groups.take_in(members[part], least_cosine)
                advance(len(part))
        return np.unique(numbers, return_inverse=True)[1]

    nothing = np.zeros((0, size), np.float32)
    numbers = grouped(nothing, points, order)
    joined = grouped(nothing, _centres(points, numbers), np.argsort(-np.bincount(numbers), kind="stable"))
    numbers = grouped(_centres(points, joined[numbers]), points, order)
    return Groups(centroids, _centres(points, numbers)), numbers


def _centres(points: Floats, numbers: Ints) -> Floats:
    sums = np.zeros((int(numbers.max()) + 1, points.shape[1]), np.float32)
    add_rows(sums, numbers, points)
    faiss.normalize_L2(sums)
    return sums
