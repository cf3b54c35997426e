"""Makes the features that an alignment folder was aligned with, as Kaldi's recipes do."""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np

from steps_py.core.arrays import Floats
from steps_py.core.errors import StatetieError
from steps_py.kaldi.matrices import read_matrix
from steps_py.kaldi.phone_lists import parse_id_list
from steps_py.kaldi.tables import Script, read_table
from steps_py.stats.feature_space import FeatureSpace
from steps_py.stats.usage import Unusable

_LEAST_CMVN_VARIANCE = 1e-20


class _Cmvn:
    def __init__(self, space: FeatureSpace, script: Path) -> None:
        options, options_file = space.options["cmvn_opts"], space.directory / "cmvn_opts"
        if options["norm-vars"] and not options["norm-means"]:
            raise StatetieError(f"{options_file}: --norm-vars=true needs --norm-means=true")
        self._variances, self._reverse = options["norm-vars"], options["reverse"]
        self._skipped = parse_id_list(options["skip-dims"], f"{options_file}, --skip-dims", least=0)
        self._script = Script(script, read_matrix) if options["norm-means"] else None
        self._for_speaker = lru_cache(maxsize=64)(self._scale_and_offset)

    def __call__(self, features: Floats, speaker: str) -> Floats:
        if not self._script:
            return features
        scale, offset = self._for_speaker(speaker, features.shape[1])
        return features * scale + offset

    def _scale_and_offset(self, speaker: str, dimension: int) -> tuple[Floats, Floats]:
        assert self._script
        if speaker not in self._script.places:
            raise Unusable("a speaker that cmvn.scp lacks")
        place, sums = self._script.places[speaker][0], self._script[speaker].astype(float)
        if sums.shape[1] != dimension + 1 or len(sums) < 1 + self._variances:
            raise StatetieError(
                f"{place}: these are not CMVN statistics for features of dimension {dimension}"
            )
        if not np.isfinite(sums).all() or sums[0, -1] < 1:
            raise StatetieError(f"{place}: the CMVN statistics of {speaker} are empty, NaN or infinite")
        mean, deviation = sums[0, :-1] / sums[0, -1], np.ones(dimension)
        if self._variances:
            deviation = np.sqrt(np.maximum(sums[1, :-1] / sums[0, -1] - mean**2, _LEAST_CMVN_VARIANCE))
        skipped = np.isin(np.arange(dimension), self._skipped)
        mean[skipped], deviation[skipped] = 0, 1
        scale, offset = (deviation, mean) if self._reverse else (1 / deviation, -mean / deviation)
        return scale.astype(np.float32), offset.astype(np.float32)


def _delta_filters(order: int, window: int) -> Floats:
    """A row of weights over neighbouring frames for the features themselves and each derivative."""
    slope = np.arange(-window, window + 1.0)
    filters = [np.ones(1)]
    for _ in range(order):
        filters.append(np.convolve(filters[-1], slope / (slope @ slope)))
    return np.array([np.pad(weights, (order - i) * window) for i, weights in enumerate(filters)], np.float32)


def _shifted(features: Floats, left: int, right: int) -> Floats:
    """Copies moved by -left to right frames, with the edges repeated: (shift, frame, dimension)."""
    padded = features.take(np.arange(-left, len(features) + right), axis=0, mode="clip")
    shape = left + 1 + right, *features.shape
    return np.ndarray(shape, padded.dtype, padded, 0, (padded.strides[0], *padded.strides))


def _transformed(features: Floats, matrix: Floats, source: object) -> Floats:
    dimension = features.shape[1]
    if matrix.shape[1] not in (dimension, dimension + 1):
        raise StatetieError(
            f"{source}: a matrix of {matrix.shape[1]} columns cannot transform dimension {dimension}"
        )
    if not np.isfinite(matrix).all():
        raise StatetieError(f"{source}: the matrix holds NaN or infinite values")
    matrix = matrix.astype(np.float32, copy=False)
    linear = features @ matrix[:, :dimension].T
    return linear + matrix[:, dimension] if matrix.shape[1] > dimension else linear


class SpeakerTransforms:
    """The fMLLR transforms of one trans.N file, by speaker or by utterance."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._matrices = dict(read_table(path, read_matrix))

    def __call__(self, features: Floats, utterance: str, speaker: str) -> Floats:
        key = speaker if speaker in self._matrices else utterance
        if key not in self._matrices:
            raise Unusable("no fMLLR transform")
        return _transformed(features, self._matrices[key], f"{self._path}, entry {key}")


class FeatureMaker:
    """CMVN, then deltas or else splicing and final.mat, then fMLLR, then frame subsampling."""

    def __init__(self, data: Path, alignments: Path) -> None:
        for unsupported in ("raw_trans.1", "online_cmvn"):
            if (alignments / unsupported).exists():
                raise StatetieError(
                    f"{alignments / unsupported}: statetie cannot make such features; "
                    "give Kaldi's feature pipe to `statetie acc-tree-stats` instead"
                )
        self.raw = Script(data / "feats.scp", read_matrix)
        self.space = space = FeatureSpace(alignments)
        self._cmvn = _Cmvn(space, data / "cmvn.scp")
        if deltas := space.options.get("delta_opts"):
            if not deltas["delta-window"]:
                raise StatetieError(f"{alignments / 'delta_opts'}: --delta-window must be at least 1")
            self._filters = _delta_filters(deltas["delta-order"], deltas["delta-window"])
            self._truncated = deltas["truncate"] or None

    def count_frames(self, utterance: str) -> int:
        return math.ceil(len(self.raw[utterance]) / self.space.subsampling)

    def make(self, utterance: str, speaker: str, transforms: SpeakerTransforms | None) -> Floats:
        raw = self.raw[utterance]
        if not raw.size:
            raise Unusable("no frames")
        with np.errstate(all="ignore"):  # the accumulator reports what is not finite
            features = self._cmvn(raw.astype(np.float32, copy=False), speaker)
            if self.space.matrix is None:
                reach = self._filters.shape[1] // 2
                shifted = _shifted(features[:, : self._truncated], reach, reach)
                parts = self._filters @ np.ascontiguousarray(shifted).reshape(len(shifted), -1)
                features = np.concatenate(parts.reshape(len(parts), len(raw), -1), axis=1)
            else:
                splice = self.space.options["splice_opts"]
                spliced = np.concatenate(
                    _shifted(features, splice["left-context"], splice["right-context"]), axis=1
                )
                features = _transformed(spliced, self.space.matrix, self.space.directory / "final.mat")
            if transforms:
                features = transforms(features, utterance, speaker)
        return features[:: self.space.subsampling]
