"""GMM acoustic models."""

from dataclasses import dataclass

import numpy as np

from steps_py.core.arrays import Floats, Ints, sum_rows
from steps_py.kaldi.matrices import read_matrix, read_vector
from steps_py.kaldi.reader import Reader, open_object
from steps_py.kaldi.streams import Name
from steps_py.kaldi.transitions import TransitionModel, read_transitions


@dataclass(frozen=True)
class GmmModel:
    """The Gaussians of one pdf after the other, a row each. `sizes` says how many each pdf has."""

    transitions: TransitionModel
    sizes: Ints
    weights: Floats
    means: Floats
    variances: Floats

    def gaussian_moments(self) -> Floats:
        """For each Gaussian, a row of 1, the mean and the mean square."""
        return np.column_stack([np.ones(len(self.means)), self.means, self.variances + self.means**2])

    def moments(self) -> Floats:
        """The same for each pdf's whole mixture."""
        pdfs = np.repeat(np.arange(len(self.sizes)), self.sizes)
        sums = sum_rows(len(self.sizes), pdfs, self.gaussian_moments() * self.weights[:, None])
        normalised: Floats = sums / sums[:, :1]
        return normalised


def read_gmm_model(name: Name) -> GmmModel:
    with open_object(name) as reader:
        transitions = read_transitions(reader)
        if not (dimension := _dimension(reader)):
            raise reader.error("this is not a GMM model")
        reader.expect("<NUMPDFS>")
        count = reader.integer("the number of pdfs", int(transitions.pdf.max()) + 1)
        pdfs = [_read_mixture(reader, dimension) for _ in range(count)]
    weights, scaled_means, precisions = (
        np.concatenate(part).astype(float) for part in zip(*pdfs, strict=True)
    )
    sizes = np.array([len(mixture[0]) for mixture in pdfs])
    return GmmModel(transitions, sizes, weights, scaled_means / precisions, 1 / precisions)


def read_gmm_dimension(name: Name) -> int | None:
    """None for a model of another kind."""
    with open_object(name) as reader:
        read_transitions(reader)
        return _dimension(reader)


def _dimension(reader: Reader) -> int | None:
    return None if reader.at_end() or reader.token() != "<DIMENSION>" else reader.integer("the dimension", 1)


def _read_mixture(reader: Reader, dimension: int) -> tuple[Floats, Floats, Floats]:
    reader.expect("<DiagGMM>")
    if reader.expect("<GCONSTS>", "<WEIGHTS>") == "<GCONSTS>":
        read_vector(reader)
        reader.expect("<WEIGHTS>")
    weights = read_vector(reader)
    reader.expect("<MEANS_INVVARS>")
    scaled_means = read_matrix(reader)
    reader.expect("<INV_VARS>")
    precisions = read_matrix(reader)
    reader.expect("</DiagGMM>")
    if not scaled_means.shape == precisions.shape == (len(weights), dimension):
        raise reader.error("the weights, means and variances of a pdf differ in size")
    finite = all(np.isfinite(part).all() for part in (weights, scaled_means, precisions))
    if not (finite and weights.min() >= 0 < weights.max() and precisions.min() > 0):
        raise reader.error("a pdf has weights, means or variances that no Gaussian mixture has")
    return weights, scaled_means, precisions
