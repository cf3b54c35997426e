"""Nearest Gaussians by symmetric Kullback-Leibler divergence."""

import numpy as np

from steps_py.core.arrays import Floats, Ints
from steps_py.tree.likelihood import gaussians

_ROWS_AT_ONCE = 256
_LEAST_VARIANCE = 1e-10


def symmetric_divergence(first: Floats, second: Floats) -> Floats:
    """KL(p, r) + KL(r, p), for each row of moments p in `first` and r in `second`."""

    def one_way(these: Floats, those: Floats) -> Floats:
        means, variances = gaussians(those)
        precisions = 1 / np.maximum(variances, _LEAST_VARIANCE)
        weights = np.column_stack(
            [(means**2 * precisions - 1).sum(axis=1), -2 * means * precisions, precisions]
        )
        expected: Floats = these / these[:, :1] @ weights.T
        return expected

    return (one_way(first, second) + one_way(second, first).T) / 2


def nearest(moments: Floats, candidates: Floats) -> Ints:
    """For each row of moments, the nearest row of `candidates`."""
    parts = np.split(moments, range(_ROWS_AT_ONCE, len(moments), _ROWS_AT_ONCE))
    return np.concatenate([symmetric_divergence(part, candidates).argmin(axis=1) for part in parts])
