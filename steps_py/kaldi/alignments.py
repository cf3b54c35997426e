"""Alignments and posteriors over transition ids."""

import re
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Floats, Ints
from steps_py.kaldi.plain import decode_alignment, decode_posterior
from steps_py.kaldi.reader import Reader


class Posterior(NamedTuple):
    """Weighted transition ids, any number per frame, in frame order."""

    num_frames: int
    frame: Ints
    transition: Ints
    weight: Floats


def read_alignment(reader: Reader) -> Ints:
    if reader.binary:
        return decode_alignment(reader)
    return reader.integer_line()


def read_posterior(reader: Reader) -> Posterior:
    if reader.binary:
        counts, entries = decode_posterior(reader)
        pairs = np.array(entries, np.float64).reshape(-1, 2)
        transitions, weights = pairs[:, 0].astype(np.int32), pairs[:, 1].astype(np.float32)
    else:
        pieces = re.split(rb"\[([^][]*)\]", reader.until(b"\n", or_eof=True))
        frames = [piece.split() for piece in pieces[1::2]]
        if b"".join(pieces[::2]).strip() or any(len(frame) % 2 for frame in frames):
            raise reader.error("expected [ id weight ... ] for each frame of a posterior")
        counts = [len(frame) // 2 for frame in frames]
        words = [word for frame in frames for word in frame]
        transitions, weights = reader.numbers(words[::2], np.int32), reader.numbers(words[1::2], np.float32)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise reader.error("a posterior has a negative, infinite or NaN weight")
    return Posterior(len(counts), np.repeat(np.arange(len(counts)), counts), transitions, weights)
