"""How well vectors agree with people's ratings, and tell words apart."""

import numpy as np

from steps_py.core.arrays import Bools, Floats, Ints


def units(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    return scaled


def cosines(vectors: Floats, pairs: Ints) -> Floats:
    found: Floats = (units(vectors[pairs[:, 0]]) * units(vectors[pairs[:, 1]])).sum(axis=1)
    return found


def _mean_ranks(values: Floats) -> Floats:
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(counts) - (counts - 1) / 2)[place]
    return ranks


def spearman(first: Floats, second: Floats) -> float | None:
    """None unless both vary."""
    if min(len(np.unique(first)), len(np.unique(second))) < 2:
        return None
    return float(np.corrcoef(_mean_ranks(first), _mean_ranks(second))[0, 1])


def average_precision(scores: Floats, relevant: Bools) -> float | None:
    """Equal scores are retrieved together. None if nothing is relevant."""
    if not relevant.any():
        return None
    levels = scores[relevant]
    retrieved = len(scores) - np.sort(scores).searchsorted(levels)
    return float(np.mean((len(levels) - np.sort(levels).searchsorted(levels)) / retrieved))


def same_word_precision(vectors: Floats, labels: Ints, speakers: Ints) -> float | None:
    """Over all pairs of tokens by different speakers, or all pairs if there is only one."""
    compared = np.tri(len(labels), k=-1, dtype=bool)
    if len(np.unique(speakers)) > 1:
        compared &= speakers[:, None] != speakers
    scores = (units(vectors) @ units(vectors).T)[compared].round(5)  # so that equal vectors tie
    return average_precision(scores, (labels[:, None] == labels)[compared])
