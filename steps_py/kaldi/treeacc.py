"""Tree statistics, the treeacc files of recipes."""

import struct
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steps_py.core.arrays import Floats, Ints, row_order, runs
from steps_py.core.errors import StatetieError
from steps_py.core.limits import MAX_CONTEXT_WIDTH, MAX_PHONE_ID
from steps_py.core.statistics import ABSENT, DEFAULT_VARIANCE_FLOOR, PDF_CLASS, StateStats
from steps_py.core.threads import background
from steps_py.kaldi.matrices import read_matrix
from steps_py.kaldi.reader import Reader, open_object
from steps_py.kaldi.streams import Name
from steps_py.kaldi.writer import create_object

_READ_BYTES, _WRITE_BYTES = 1 << 22, 1 << 19
_FILLERS = 2  # the first touch of fresh memory can cost more than all the rest of reading
_LARGEST_MOMENT = 1e60
_PAIR = np.dtype([("key_size", "i1"), ("key", "<i4"), ("value_size", "i1"), ("value", "<i4")])


class _Run(NamedTuple):
    """Consecutive records with the same keys."""

    keys: list[int]
    values: Ints
    occupancy: Floats
    floor: Floats
    sums: Floats


class _Layout:
    """A binary record with a given number of keys and dimensions."""

    def __init__(self, pairs: int, dimension: int) -> None:
        self._markers = {
            "event": b"EV " + struct.pack("<bI", -4, pairs),
            "gaussian": b"TGCL \x08",
            "floor_size": b"\x08",
            "matrix": b"DM " + struct.pack("<bibi", 4, 2, 4, dimension),
        }
        event, gaussian, floor_size, matrix = (
            (name, f"V{len(text)}") for name, text in self._markers.items()
        )
        self.dtype = np.dtype(
            [
                *(event, ("pairs", _PAIR, (pairs,))),
                *(gaussian, ("occupancy", "<f8")),
                *(floor_size, ("floor", "<f8")),
                *(matrix, ("sums", "<f8", (2 * dimension,))),
            ]
        )

    def blank(self, count: int) -> NDArray[Any]:
        records = np.zeros(count, self.dtype)
        for name, text in self._markers.items():
            records[name] = np.void(text)
        records["pairs"]["key_size"] = records["pairs"]["value_size"] = 4
        return records

    def frame(self, keys: list[int]) -> tuple[Ints, Ints]:
        """The offsets and values of the bytes that all records with these keys share."""
        record, varied = self.blank(1), self.blank(1)
        record["pairs"]["key"] = varied["pairs"]["key"] = keys
        varied["pairs"]["value"] = -1
        for name in ("occupancy", "floor", "sums"):
            varied[name] = np.frombuffer(b"\xff" * 8)[0]
        offsets = np.flatnonzero(record.view(np.uint8) == varied.view(np.uint8))
        return offsets, record.view(np.uint8)[offsets]


def read_treeacc(name: Name) -> StateStats:
    with open_object(name) as reader, background(_FILLERS) as start:
        reader.expect("BTS")
        count = reader.integer("the number of records", 0)
        contexts: Ints = np.zeros((0, 1), np.int32)
        moments: Floats = np.zeros((0, 1))
        floors: set[float] = set()
        done = 0
        for run in _read_runs(reader, count):
            if not done:
                contexts, moments = (
                    _room_for(reader, count, 1, np.int32),
                    _room_for(reader, count, 1 + run.sums.shape[1], float),
                )
            _check_run(reader, run, moments.shape[1] - 1)
            if (missing := run.keys[-1] + 2 - contexts.shape[1]) > 0:
                contexts = _widened(reader, contexts, done, missing)
            rows = slice(done, done + len(run.values))
            contexts[rows] = ABSENT
            contexts[rows, np.add(run.keys, 1)] = run.values
            fault = reader.error("the statistics hold NaN or infinite values; check the features")
            start(partial(_fill, moments[rows], run, fault))
            floors |= {float(run.floor.min()), float(run.floor.max())}
            done = rows.stop
        if len(floors) > 1 or not all(0 <= floor < _LARGEST_MOMENT for floor in floors):
            raise reader.error(f"the records must share one variance floor, but have {sorted(floors)}")
    return StateStats(contexts[:done], moments[:done], max(floors, default=DEFAULT_VARIANCE_FLOOR))


def _fill(moments: Floats, run: _Run, fault: StatetieError) -> None:
    moments[:, 0], moments[:, 1:] = run.occupancy, run.sums
    if not np.vdot(moments, moments) < _LARGEST_MOMENT**2:
        raise fault


def _room_for(reader: Reader, count: int, columns: int, kind: type) -> NDArray[Any]:
    # Untouched pages cost nothing, so a false count is found out when the data ends.
    try:
        return np.empty((count, columns), kind)
    except MemoryError:
        raise reader.error(f"the file declares {count} records, more than fit in memory") from None


def _widened(reader: Reader, contexts: Ints, filled: int, missing: int) -> Ints:
    wider = _room_for(reader, len(contexts), contexts.shape[1] + missing, np.int32)
    wider[:filled] = np.pad(contexts[:filled], ((0, 0), (0, missing)), constant_values=ABSENT)
    return wider


def _check_run(reader: Reader, run: _Run, columns: int) -> None:
    if run.keys[0] != PDF_CLASS or run.keys != sorted(set(run.keys)):
        raise reader.error(f"a record has the keys {run.keys}; they must rise from -1, the pdf class")
    if run.values.min() < 0 or run.values.max() > MAX_PHONE_ID:
        raise reader.error(f"a record has a phone or pdf class outside 0 to {MAX_PHONE_ID}")
    if run.sums.shape[1] != columns:
        raise reader.error(f"records of dimension {columns // 2} and {run.sums.shape[1] // 2} are mixed")
    if run.occupancy.min() < 0:
        raise reader.error("a record has a negative occupancy")


def _read_runs(reader: Reader, count: int) -> Iterator[_Run]:
    """Read a record field by field, then those of the same shape after it as arrays."""
    while count:
        count -= 1
        if not (first := _read_record(reader)):
            continue
        yield first
        if not reader.binary:
            continue
        layout = _Layout(len(first.keys), first.sums.shape[1] // 2)
        offsets, frame = layout.frame(first.keys)
        size = layout.dtype.itemsize
        while count:
            block = reader.peek(size * min(count, 1 + _READ_BYTES // size))
            raw = np.frombuffer(block, np.uint8, len(block) // size * size).reshape(-1, size)
            alike = int(np.append((raw[:, offsets] == frame).all(axis=1), False).argmin())
            if not alike:
                break
            records = reader.array(layout.dtype, alike)
            count -= alike
            yield _Run(
                first.keys, records["pairs"]["value"], records["occupancy"], records["floor"], records["sums"]
            )


def _read_record(reader: Reader) -> _Run | None:
    reader.expect("EV")
    keys, values = [], []
    for _ in range(reader.integer("the number of keys", 2, MAX_CONTEXT_WIDTH + 1)):
        keys.append(reader.integer("a key", PDF_CLASS, MAX_CONTEXT_WIDTH - 1))
        values.append(reader.integer())
    if not reader.boolean():
        return None
    reader.expect("GCL")
    occupancy, floor = reader.real(), reader.real()
    sums = read_matrix(reader)
    if len(sums) != 2:
        raise reader.error(f"expected a row of sums and a row of squares, found {len(sums)} rows")
    return _Run(keys, np.array([values]), np.array([occupancy]), np.array([floor]), sums.reshape(1, -1))


def record_order(contexts: Ints) -> Ints:
    """The order in which Kaldi writes records: by their lists of (key, value) pairs."""
    # A lacking key sorts last if a higher key takes its place, and first if the list has ended.
    more_follow = np.logical_or.accumulate(contexts[:, ::-1] != ABSENT, axis=1)[:, ::-1]
    ranks = np.where((contexts == ABSENT) & more_follow, contexts.max(initial=0) + 1, contexts)
    return row_order(ranks.T - ABSENT)


def write_treeacc(name: Name, stats: StateStats, binary: bool = True) -> None:
    """Write the pooled records in the order that they have."""
    with create_object(name, binary) as writer:
        writer.token("BTS")
        writer.unsigned(len(stats.contexts))
        for run in _runs_of(stats):
            writer.stream.write(_binary_run(run) if binary else _text_run(run))
        writer.newline()


def _runs_of(stats: StateStats) -> Iterator[_Run]:
    if not len(stats.contexts):
        return
    has_key = stats.contexts != ABSENT
    boundaries = (has_key[1:] != has_key[:-1]).any(axis=1)
    block = 1 + _WRITE_BYTES // stats.moments[0].nbytes
    boundaries[block - 1 :: block] = True
    for start, length in zip(*runs(boundaries), strict=True):
        columns = np.flatnonzero(has_key[start])
        moments = stats.moments[start : start + length]
        values = stats.contexts[start : start + length, columns]
        floor = np.full(length, stats.variance_floor)
        yield _Run((columns - 1).tolist(), values, moments[:, 0], floor, moments[:, 1:])


def _binary_run(run: _Run) -> memoryview:
    records = _Layout(len(run.keys), run.sums.shape[1] // 2).blank(len(run.values))
    records["pairs"]["key"], records["pairs"]["value"] = run.keys, run.values
    records["occupancy"], records["floor"], records["sums"] = run.occupancy, run.floor, run.sums
    return records.view(np.uint8).data


def _text_run(run: _Run) -> bytes:
    pairs = "".join(f"{key} %d " for key in run.keys)
    row = "\n  " + "%.7g " * (run.sums.shape[1] // 2)
    template = f"EV {len(run.keys)} {pairs}\nT GCL %.7g %.7g  [{row}{row}]\n"
    fields = np.column_stack([run.values, run.occupancy, run.floor, run.sums])
    return "".join(template % tuple(record) for record in fields.tolist()).encode()
