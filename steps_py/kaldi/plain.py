"""Uncompressed binary matrices, alignments and posteriors: the one module that uses kaldi-io.

kaldi-io trusts declared sizes and only asserts, so each record is framed and checked here, and
handed over as a stream of its own.
"""

import io
import os
import struct
from contextlib import redirect_stderr
from functools import cache
from types import ModuleType

import numpy as np

from steps_py.core.arrays import Floats, Ints
from steps_py.core.signals import defer_signals
from steps_py.kaldi.reader import BINARY_HEADER, Reader

_POSTERIOR_ENTRY_BYTES = 10


@cache
def _kaldi_io() -> ModuleType:
    """Import kaldi-io, less its banner and its changes to PATH and KALDI_ROOT."""
    before = {name: os.environ.get(name) for name in ("PATH", "KALDI_ROOT")}
    try:
        # Its import has a bare `except`, which would discard the exception of a signal handler.
        with defer_signals(), redirect_stderr(io.StringIO()):
            import kaldi_io
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
    module: ModuleType = kaldi_io
    return module


def _record(*parts: bytes | memoryview) -> io.BytesIO:
    return io.BytesIO(b"".join((BINARY_HEADER, *parts)))


class _MatrixRecord:
    """A stream that hands over the values, which kaldi-io asks for in one read, without a copy."""

    def __init__(self, head: io.BytesIO, values: memoryview) -> None:
        self._head, self._values = head, values

    def read(self, size: int) -> bytes | memoryview:
        return self._head.read(size) or self._values


def _sized(value: int) -> bytes:
    return struct.pack("<bi", 4, value)


def _integer_fields(reader: Reader, fields: bytes | memoryview, what: str) -> bytes | memoryview:
    """Check that each four-byte number follows its size byte."""
    if (np.frombuffer(fields, np.uint8)[::5] != 4).any():
        raise reader.error(f"this is not {what}, or it is damaged")
    return fields


def decode_matrix(reader: Reader, token: str) -> Floats:
    """The matrix after the token FM or DM."""
    rows, columns = reader.integer("a row count", 0), reader.integer("a column count", 0)
    values = reader.take(rows * columns * (4 if token == "FM" else 8))
    if not values:
        return np.zeros((0, 0), np.float32)
    head = _record(f"{token} ".encode(), _sized(rows), _sized(columns))
    matrix: Floats = _kaldi_io().read_mat(_MatrixRecord(head, values))
    return matrix


def decode_alignment(reader: Reader) -> Ints:
    frames = reader.integer("the length of an alignment", 0)
    fields = _integer_fields(reader, reader.take(5 * frames), "an alignment")
    return np.ascontiguousarray(_kaldi_io().read_vec_int(_record(_sized(frames), fields)))


def decode_posterior(reader: Reader) -> tuple[list[int], list[tuple[int, float]]]:
    """The number of entries in each frame, and all the (id, weight) entries."""
    counts, parts = [], []
    for _ in range(reader.integer("the length of a posterior", 0)):
        counts.append(reader.integer("a frame's number of entries", 0))
        parts.append(reader.take(_POSTERIOR_ENTRY_BYTES * counts[-1]))
    fields = _integer_fields(reader, b"".join(parts), "a posterior")
    if not fields:
        return counts, []
    # As one long frame: kaldi-io fails on an empty frame, and spends its time per frame.
    return counts, _kaldi_io().read_post(_record(_sized(1), _sized(sum(counts)), fields))[0]
