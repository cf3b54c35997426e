"""Array types, and sums of rows by group."""

import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from importlib.util import LazyLoader, find_spec, module_from_spec
from itertools import product
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]

_NUMBERS_PER_TILE = 1 << 15  # fits the processor's cache


def sparse_arrays() -> ModuleType:
    """SciPy's. They take as long to import as all else together, so call this early where a core is idle."""
    for part in ("f2py", "testing"):  # SciPy's `from numpy import *` would load them, and uses neither
        _load_on_first_use(part)
    return import_module("scipy.sparse")


def _load_on_first_use(part: str) -> None:
    name = f"numpy.{part}"
    if name not in sys.modules and (spec := find_spec(name)) and spec.loader:
        spec.loader = LazyLoader(spec.loader)
        sys.modules[name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
        setattr(np, part, module)


def sum_rows(groups: int, into: Ints, source: Floats, rows: Ints | None = None) -> Floats:
    """For each of the `groups`, the sum of `source[rows[i]]` (by default `source[i]`) over its `into[i]`."""
    places = into, np.arange(len(into)) if rows is None else rows
    sums: Floats = sparse_arrays().coo_array((np.ones(len(into)), places), (groups, len(source))) @ source
    return sums


def add_rows(target: Floats, into: Ints, source: Floats, rows: Ints | None = None) -> None:
    """For each i in turn, add `source[rows[i]]` (by default `source[i]`) to `target[into[i]]`.

    This is `np.add.at`, many times faster on wide rows. Keeping the order of the additions is
    what makes our statistics equal Kaldi's to the last bit. A sparse product cannot add in place.
    """
    if source.shape[1] == 1:
        np.add.at(target[:, 0], into, (source if rows is None else source[rows])[:, 0].astype(target.dtype))
        return
    for groups, picks in _tiles(into, rows, source.shape[1]):
        tile = source.take(picks.T, axis=0).astype(target.dtype, copy=False)
        tile[0] += target.take(groups, axis=0)
        target[groups] = np.einsum("i...->...", tile) if len(tile) > 1 else tile[0]


def _tiles(into: Ints, rows: Ints | None, columns: int) -> Iterator[tuple[Ints, Ints]]:
    """Some groups, and equally many source rows for each. A group's rows come in their order."""
    if not len(into):
        return
    into, order = sorted_stably(into)
    starts, lengths = runs(into[1:] != into[:-1])
    by_length = sorted_stably(lengths)[1]
    starts, lengths = starts.take(by_length), lengths.take(by_length)
    groups, picks = into.take(starts).astype(int), order.take(spans(starts, lengths))
    picks = picks if rows is None else rows.take(picks)
    most, done = 1 + _NUMBERS_PER_TILE // columns, 0
    starts, sizes = runs(lengths[1:] != lengths[:-1])
    for start, size, length in zip(starts.tolist(), sizes.tolist(), lengths[starts].tolist(), strict=True):
        members, block = (
            groups[start : start + size],
            picks[done : done + size * length].reshape(size, length),
        )
        done += size * length
        if size * length <= most:
            yield members, block
            continue
        width = 1 + most // length
        for first, step in product(range(0, size, width), range(0, length, most)):
            yield members[first : first + width], block[first : first + width, step : step + most]


def sorted_stably(keys: Ints) -> tuple[Ints, Ints]:
    """Keys from 0 up in order, and where each came from. Sorting the two as one number beats argsort."""
    bits = len(keys).bit_length()
    small = int(keys.max(initial=0)).bit_length() + bits <= 32
    packed: NDArray[Any] = keys.astype(np.uint32 if small else np.uint64)
    packed <<= bits
    packed |= np.arange(len(keys), dtype=packed.dtype)
    packed.sort()
    return packed >> bits, (packed & ((1 << bits) - 1)).astype(int)


def row_order(columns: Iterable[Ints]) -> Ints:
    """The order that sorts by the first column, then the next. Small types sort fastest."""
    return np.lexsort([column.astype(np.min_scalar_type(column.max(initial=0))) for column in columns][::-1])


def ranks(values: Ints) -> tuple[Ints, Ints]:
    """The distinct values, which are small and from 0 up, and the place of each value among them."""
    seen = np.bincount(values) > 0
    return np.flatnonzero(seen), (np.cumsum(seen, dtype=np.int32) - 1).take(values)


def deal(weights: Floats | Ints, hands: int) -> Ints:
    """The hand of each item: the heaviest first, each to the hand that has least so far."""
    loads, dealt = np.zeros(hands), np.empty(len(weights), int)
    for item in np.argsort(-weights, kind="stable"):
        dealt[item] = loads.argmin()
        loads[dealt[item]] += weights[item]
    return dealt


def runs(differs_from_next: Bools) -> tuple[Ints, Ints]:
    """The starts and lengths of the runs of equal items in a sequence that is not empty."""
    edges = np.flatnonzero(np.concatenate(([True], differs_from_next, [True])))
    return edges[:-1], edges[1:] - edges[:-1]


def spans(starts: Ints, lengths: Ints) -> Ints:
    """All of `range(start, start + length)`, for one start after the other."""
    before = np.cumsum(lengths) - lengths
    members: Ints = np.repeat(starts - before, lengths)
    members += np.arange(len(members))
    return members


def batches(costs: Ints, budget: int) -> Iterator[tuple[int, int]]:
    """Ranges of items that cost about `budget` together. Ranges that cost nothing are left out."""
    batch = (np.cumsum(costs) - costs) // budget
    starts, lengths = runs(batch[1:] != batch[:-1])
    wanted = np.add.reduceat(costs, starts) > 0
    return zip(starts[wanted].tolist(), (starts + lengths)[wanted].tolist(), strict=True)


def in_parts(items: Ints, size: int) -> Iterator[Ints]:
    return (items[start : start + size] for start in range(0, len(items), size))
