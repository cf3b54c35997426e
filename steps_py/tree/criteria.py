"""What makes a split worth having: the methods that the one grower is given."""

from abc import ABC, abstractmethod

import numpy as np

from steps_py.core.arrays import Floats
from steps_py.core.settings import Settings
from steps_py.tree.likelihood import cross_validated_likelihood, log_likelihood

_KALDI_LEAF_MULTIPLE = 8


class Criterion(ABC):
    """A node splits when its children's scores exceed its own by more than the root's threshold.

    Two leaves of a root merge when that loses no more than the threshold.
    """

    by_speaker = False
    """Whether `score` and `threshold` see each speaker apart, or one pooled speaker."""
    folds = 0
    """With `by_speaker`, how many folds of speakers they see instead."""
    ceiling_stops_growth = False
    """Whether `max_leaves` holds before merging, or for the final count."""
    leaf_multiple = 1
    """Merging goes on until the number of leaves is a multiple of this."""
    uses_copies = False
    """Whether the tree is grown from the copies of utt2uniq too. Those have no sums by speaker."""

    @abstractmethod
    def threshold(self, occupancy: Floats, dimension: int) -> float:
        """The price of one more leaf in a root, given each speaker's occupancy of that root."""

    def score(self, moments: Floats, variance_floor: float) -> Floats:
        """One score per candidate leaf, from moments shaped (speakers, 1 + 2K, candidates).

        NaN refuses a leaf.
        """
        total: Floats = log_likelihood(moments, variance_floor).sum(axis=0)
        return total

    def for_pdf_classes(self) -> "Criterion":
        """The criterion that decides whether HMM states are kept apart."""
        return self

    def for_merging(self, least_gain: float) -> "Criterion":
        """The criterion for merging, given the least gain among the splits that were made."""
        return self


class MaximumLikelihood(Criterion):
    """Kaldi's algorithm: one threshold for all roots."""

    ceiling_stops_growth = True
    uses_copies = True

    def __init__(
        self, least_gain: float, merge_threshold: float | None = None, leaf_multiple: int = 1
    ) -> None:
        self.least_gain = least_gain
        self.merge_threshold = merge_threshold
        self.leaf_multiple = leaf_multiple

    def threshold(self, occupancy: Floats, dimension: int) -> float:
        return float(np.float32(self.least_gain))

    def for_merging(self, least_gain: float) -> Criterion:
        if self.merge_threshold == 0:
            return MaximumLikelihood(-1)  # no loss is negative, so nothing merges
        return MaximumLikelihood(self.merge_threshold or least_gain)


class DescriptionLength(Criterion):
    """MDL: a leaf costs weight * K * ln W, where W is the occupancy of its root."""

    def __init__(self, weight: float = 1.0) -> None:
        self.weight = weight

    def threshold(self, occupancy: Floats, dimension: int) -> float:
        return self.weight * dimension * float(np.log(np.maximum(occupancy, 1)).sum())


class SharedDescriptionLength(DescriptionLength):
    """STC: each speaker has a Gaussian in every leaf, and their description lengths add up."""

    by_speaker = True

    def for_pdf_classes(self) -> Criterion:
        # The method assumes a tree per state. At its own price, rare phones would lose their states.
        return DescriptionLength(self.weight)


class CrossValidation(DescriptionLength):
    """Each fold is scored by the Gaussian of the others, so a leaf needs no price."""

    by_speaker = True

    def __init__(self, folds: int, weight: float = 0.0, merge_weight: float = 0.0) -> None:
        super().__init__(weight)
        self.folds = folds
        self.merge_weight = merge_weight

    def threshold(self, occupancy: Floats, dimension: int) -> float:
        return super().threshold(occupancy.sum(keepdims=True), dimension)

    def score(self, moments: Floats, variance_floor: float) -> Floats:
        return cross_validated_likelihood(moments, variance_floor)

    def for_merging(self, least_gain: float) -> Criterion:
        return CrossValidation(self.folds, self.merge_weight)


def criterion_for(settings: Settings) -> Criterion:
    if settings.method == "ml":
        multiple = _KALDI_LEAF_MULTIPLE if settings.round_leaves else 1
        return MaximumLikelihood(settings.threshold, settings.merge_threshold, multiple)
    if settings.method == "cv":
        return CrossValidation(settings.folds, merge_weight=settings.merge_weight)
    return (SharedDescriptionLength if settings.method == "stc" else DescriptionLength)(settings.weight)


def excludes_copies(settings: Settings, criterion: Criterion) -> bool:
    """Return whether the tree is grown from one copy of each recording, by utt2uniq."""
    return not criterion.uses_copies or settings.centre_speakers
