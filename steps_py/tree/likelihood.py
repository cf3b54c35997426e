"""The log-likelihood of frames under diagonal Gaussians, from their moments."""

import math

import numpy as np

from steps_py.core.arrays import Floats, Ints, sum_rows
from steps_py.core.decision_tree import HOLE, DecisionTree
from steps_py.core.errors import StatetieError
from steps_py.core.statistics import StateStats

_LOG_2PI = math.log(2 * math.pi)
_EMPTY = 1e-6  # what subtraction leaves of soft counts
_LEAST_FLOOR = 1e-30
_LARGEST_LOG = 600  # of a product that float64 holds with ease


def log_likelihood(moments: Floats, variance_floor: float) -> Floats:
    """The likelihood of each set of frames under its own Gaussian.

    The last axis of `moments` runs over the sets. The one before it holds the occupancy, K sums
    and K sums of squares.
    """
    floor = max(variance_floor, _LEAST_FLOOR)
    dimension = moments.shape[-2] // 2
    count = moments[..., :1, :]
    gaussian = moments[..., 1:, :] * ((count > _EMPTY) / np.maximum(count, _EMPTY))
    work, variance = gaussian[..., :dimension, :], gaussian[..., dimension:, :]
    variance -= np.square(work, out=work)
    per_frame = np.add.reduce(np.minimum(variance, floor, out=work), -2) / floor
    per_frame += _log_normaliser(np.maximum(variance, floor, out=variance))
    likelihood: Floats = -0.5 * count[..., 0, :] * per_frame
    return likelihood


@np.errstate(over="ignore", divide="ignore")
def _log_normaliser(variance: Floats) -> Floats:
    """The sum of ln(2 pi variance), by one logarithm wherever the product is in range."""
    logs: Floats = np.log(np.multiply.reduce(variance, -2))
    if not (in_range := np.abs(logs) < _LARGEST_LOG).all():
        logs = np.where(in_range, logs, np.log(variance).sum(axis=-2))
    logs += variance.shape[-2] * _LOG_2PI
    return logs


def likelihood_under(fitted: Floats, scored: Floats, variance_floor: float) -> Floats:
    """The likelihood of each set of `scored` frames under the Gaussian of the `fitted` ones."""
    dimension = fitted.shape[-2] // 2
    gaussian = fitted[..., 1:, :] / np.maximum(fitted[..., :1, :], _EMPTY)
    mean, variance = gaussian[..., :dimension, :], gaussian[..., dimension:, :]
    work = np.square(mean)
    variance -= work
    np.maximum(variance, max(variance_floor, _LEAST_FLOOR), out=variance)
    work *= scored[..., :1, :]
    work += scored[..., 1 + dimension :, :]
    mean *= scored[..., 1 : 1 + dimension, :]
    work -= mean
    work -= mean
    work /= variance
    likelihood: Floats = -0.5 * (scored[..., 0, :] * _log_normaliser(variance) + work.sum(axis=-2))
    return likelihood


def cross_validated_likelihood(moments: Floats, variance_floor: float) -> Floats:
    """The first axis runs over folds. NaN where the frames are not in two of them."""
    scores = likelihood_under(moments.sum(axis=0) - moments, moments, variance_floor).sum(axis=0)
    return np.where((moments[:, 0] > _EMPTY).sum(axis=0) > 1, scores, np.nan)


def tied_likelihood(groups: int, group_of_row: Ints, moments: Floats, variance_floor: float) -> float:
    """The likelihood of all rows of moments, with one Gaussian for each group of them."""
    return float(log_likelihood(sum_rows(groups, group_of_row, moments).T, variance_floor).sum())


def gaussians(moments: Floats) -> tuple[Floats, Floats]:
    """The mean and the unfloored variance of each row of moments."""
    both, dimension = moments[:, 1:] / moments[:, :1], moments.shape[1] // 2
    means, squares = both[:, :dimension], both[:, dimension:]
    return means, squares - means**2


def held_out_likelihood(tree: DecisionTree, train: StateStats, test: StateStats) -> float:
    """Log-likelihood per frame of `test`, with one Gaussian per pdf estimated on `train`."""
    return fitted_likelihoods(tree, train, test)[1]


def fitted_likelihoods(tree: DecisionTree, train: StateStats, test: StateStats) -> tuple[float, float]:
    """Per frame, of `train` and of `test`."""
    if train.dimension != test.dimension:
        raise StatetieError(f"statistics of dimension {train.dimension} and {test.dimension} do not compare")
    fitted, scored = (sum_rows(tree.num_pdfs, _pdfs(tree, stats), stats.moments) for stats in (train, test))
    own = log_likelihood(fitted.T, train.variance_floor).sum() / fitted[:, 0].sum()
    fitted[fitted[:, 0] <= 0] = fitted.sum(axis=0)  # as gmm-init-model treats a pdf without data
    held_out = likelihood_under(fitted.T, scored.T, train.variance_floor).sum() / scored[:, 0].sum()
    return float(own), float(held_out)


def _pdfs(tree: DecisionTree, stats: StateStats) -> Ints:
    pdfs = tree.pdfs(stats.contexts)
    if (pdfs == HOLE).any():
        raise StatetieError("the tree has no pdf for some contexts of the statistics")
    return pdfs
