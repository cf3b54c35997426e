"""A folder of spoken words. Their frames stay on disk, and their labels lie apart."""

import copy
import os
from functools import cached_property
from pathlib import Path

import numpy as np

from steps_py.core.arrays import Floats, Ints, runs
from steps_py.core.errors import StatetieError
from steps_py.core.files import check_version, naming_os_errors, read_text, reading_json
from steps_py.core.text import split_fields

FORMAT_VERSION = 1
SEGMENT_FILES = DESCRIPTION, FRAMES, TOKENS, LABELS, WORDS = (
    "segments.json",
    "frames.bin",
    "tokens.bin",
    "labels.bin",
    "words.txt",
)
FRAME_TYPE, LABEL_TYPE = np.dtype("<f2"), np.dtype("<i4")
TOKEN_TYPE = np.dtype([("frames", "<i4"), ("utterance", "<i4"), ("speaker", "<i4")])
_REMEDY = "run `statetie speech2vec segment` again"


class Segments:
    """A token is one spoken word, known by its place in the corpus."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with reading_json(folder / DESCRIPTION, _REMEDY) as content:
            check_version(folder / DESCRIPTION, content["format_version"], FORMAT_VERSION)
            self._means, self._deviations = np.array([content["means"], content["deviations"]], np.float32)
            self.dimension, self._count = int(self._means.shape[1]), int(content["tokens"])
            self.fingerprint = str(content["sha256"])
        tokens = self._array(TOKENS, TOKEN_TYPE)
        self.lengths, self.utterance, self.speaker = (
            np.array(tokens[name], int) for name in TOKEN_TYPE.names or ()
        )
        self._starts = np.cumsum(self.lengths) - self.lengths
        self._frame_bytes = self.dimension * FRAME_TYPE.itemsize
        with naming_os_errors(f"read {folder / FRAMES}"):
            whole = (folder / FRAMES).stat().st_size == self.lengths.sum() * self._frame_bytes
        speakers_known = 0 <= self.speaker.min() <= self.speaker.max() < len(self._means)
        if not (whole and speakers_known and self.lengths.min() > 0):
            raise StatetieError(f"{folder / FRAMES} and {folder / TOKENS} do not agree; {_REMEDY}")

    def __len__(self) -> int:
        return self._count

    def _array(self, name: str, kind: np.dtype) -> np.ndarray:
        with naming_os_errors(f"read {self.folder / name}"):
            values = np.fromfile(self.folder / name, kind)
        if not 0 < len(values) == self._count:
            raise StatetieError(f"{self.folder / name} is truncated or damaged; {_REMEDY}")
        return values

    @cached_property
    def words(self) -> list[str]:
        return split_fields(read_text(self.folder / WORDS))

    @cached_property
    def labels(self) -> Ints:
        """Each token's place in `words`. Only naming and evaluating may look."""
        labels = self._array(LABELS, LABEL_TYPE)
        if not 0 <= labels.min() <= labels.max() < len(self.words):
            raise StatetieError(f"{self.folder / LABELS} and {self.folder / WORDS} do not agree; {_REMEDY}")
        return labels

    @cached_property
    def utterances(self) -> tuple[Ints, Ints]:
        """The first token of each, and its number of tokens."""
        return runs(self.utterance[1:] != self.utterance[:-1])

    def frames(self, tokens: Ints) -> Floats:
        """Those of one token after the other, with each speaker's mean and variance taken out."""
        starts, lengths = self._starts[tokens], self.lengths[tokens]
        firsts, _ = runs(starts[1:] != (starts + lengths)[:-1])
        sizes = np.add.reduceat(lengths, firsts) * self._frame_bytes
        with naming_os_errors(f"read {self.folder / FRAMES}"), (self.folder / FRAMES).open("rb") as file:
            offsets = (starts[firsts] * self._frame_bytes).tolist()
            raw = b"".join(map(os.pread, [file.fileno()] * len(sizes), sizes.tolist(), offsets))
        frames = np.frombuffer(raw, FRAME_TYPE).reshape(-1, self.dimension).astype(np.float32)
        frames -= self._means[self.speaker[tokens]].repeat(lengths, axis=0)
        frames /= self._deviations[self.speaker[tokens]].repeat(lengths, axis=0)
        return frames

    def shuffled(self, order: Ints) -> "Segments":
        """The same utterances, filled with the tokens in this order, and without labels."""
        other = copy.copy(self)
        other._starts, other.lengths, other.speaker = (
            self._starts[order],
            self.lengths[order],
            self.speaker[order],
        )
        other.fingerprint, other.labels = f"{self.fingerprint} shuffled", self.utterance[:0]
        return other
