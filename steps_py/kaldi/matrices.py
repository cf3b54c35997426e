"""Matrices: plain, text, and the three compressed kinds."""

import struct

import numpy as np

from steps_py.core.arrays import Floats
from steps_py.kaldi.plain import decode_matrix
from steps_py.kaldi.reader import Reader, open_object
from steps_py.kaldi.streams import Name

# A CM byte is a number of steps into one of the three intervals between a column's quantiles.
_CODES = np.array([65, 128, 63])
_INTERVAL = np.repeat([0, 1, 2], _CODES)
_STEPS = (np.arange(256) - np.array([0, 64, 192])[_INTERVAL]).astype(np.float32)
_STEP_SIZE = 1 / np.array([64, 128, 63])[_INTERVAL]


def read_matrix(reader: Reader) -> Floats:
    if not reader.binary:
        return _text_matrix(reader)
    token = reader.expect("FM", "DM", "CM", "CM2", "CM3")
    if token in ("FM", "DM"):
        return decode_matrix(reader, token)
    with np.errstate(all="ignore"):  # whoever uses the values reports those that are not finite
        return _compressed_matrix(reader, token)


def read_matrix_file(name: Name) -> Floats:
    with open_object(name) as reader:
        return read_matrix(reader)


def read_vector(reader: Reader) -> Floats:
    if not reader.binary:
        return reader.numbers(reader.bracketed().split(), np.float64)
    kind = "<f4" if reader.expect("FV", "DV") == "FV" else "<f8"
    return reader.array(kind, reader.integer("a length", 0))


def _text_matrix(reader: Reader) -> Floats:
    rows = [words for line in reader.bracketed().replace(b";", b"\n").splitlines() if (words := line.split())]
    if len({len(row) for row in rows}) > 1:
        raise reader.error("the rows of a matrix differ in length")
    values = reader.numbers([word for row in rows for word in row], np.float64)
    return values.reshape(len(rows), len(rows[0]) if rows else 0)


def _compressed_matrix(reader: Reader, token: str) -> Floats:
    # The mix of single and double precision is Kaldi's, so that the values are equal to the bit.
    least, span, rows, columns = struct.unpack("<ffii", reader.take(16))
    if rows < 0 or columns < 0:
        raise reader.error(f"a compressed matrix of {rows} by {columns}; the data is damaged")
    if not columns:
        return np.zeros((0, 0), np.float32)
    if token != "CM":
        kind = np.uint16 if token == "CM2" else np.uint8
        step = np.float32(span * (1 / np.iinfo(kind).max))
        plain: Floats = np.float32(least) + reader.array(kind, rows * columns).reshape(rows, columns) * step
        return plain
    step = np.float32(span) * np.float32(1 / 65535)
    quantiles = np.float32(least) + step * reader.array(np.uint16, 4 * columns).reshape(columns, 4)
    codes = reader.array(np.uint8, rows * columns).reshape(columns, rows)
    lows, widths = quantiles[:, :-1], quantiles[:, 1:] - quantiles[:, :-1]
    values = lows.repeat(_CODES, axis=1) + (widths.repeat(_CODES, axis=1) * _STEPS) * _STEP_SIZE
    matrix: Floats = values.astype(np.float32).take(codes + np.arange(0, 256 * columns, 256)[:, None])
    return np.ascontiguousarray(matrix.T)
