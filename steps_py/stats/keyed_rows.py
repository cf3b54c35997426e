"""Rows of sums, each known by a row of integers: a hash table that takes many keys per call."""

import numpy as np

from steps_py.core.arrays import Floats, Ints, add_rows

_FREE = -1
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_KEYS_AT_ONCE = 1 << 18


def hash_keys(keys: Ints) -> Ints:
    """Return a 64-bit multiplicative hash of each column of `keys`."""
    mixed = np.zeros(keys.shape[1], np.uint64)
    for values in keys:
        mixed += values.astype(np.uint64)
        mixed *= _MIXER
        mixed ^= mixed >> 32
    return mixed * _MIXER


class KeyedRows:
    """Arrays rather than a dict, whose entries would each be Python objects."""

    def __init__(self, key_columns: int, columns: int) -> None:
        self.count = 0
        self._keys = np.zeros((key_columns, 0), np.int32)
        self._sums = np.zeros((0, columns))
        self._row_of_slot = np.zeros(0, np.int32)

    @property
    def keys(self) -> Ints:
        return self._keys[:, : self.count].T

    @property
    def sums(self) -> Floats:
        return self._sums[: self.count]

    def add(self, keys: Ints, values: Floats, lengths: Ints | None = None) -> Ints:
        """Each key takes the next `length` rows of values, or one. Returns the keys' rows."""
        rows = np.concatenate(
            [
                self._rows(keys[start : start + _KEYS_AT_ONCE].T)
                for start in range(0, len(keys), _KEYS_AT_ONCE)
            ]
        )
        if self.count > len(self._sums):
            self._sums.resize((self.count * 9 // 8, self._sums.shape[1]), refcheck=False)
        add_rows(self._sums, rows if lengths is None else np.repeat(rows, lengths), values)
        return rows

    def _rows(self, keys: Ints) -> Ints:
        """The row of each key (column). New keys get the next rows."""
        if 2 * (most := self.count + keys.shape[1]) > len(self._row_of_slot):
            self._widen(1 << (3 * most).bit_length())
        table, keys = self._row_of_slot, np.ascontiguousarray(keys, np.int32)
        rows, waiting, slots = np.empty(keys.shape[1], int), np.arange(keys.shape[1]), self._slots(keys)
        while len(waiting):
            # Of the keys that find the same slot free, one takes it.
            free = np.flatnonzero(table.take(slots) == _FREE)
            table[slots[free]] = free
            new = free[table.take(slots[free]) == free]
            table[slots[new]] = np.arange(self.count, self.count + len(new))
            self._keys[:, self.count : self.count + len(new)] = keys.take(new, axis=1)
            self.count += len(new)
            rows[waiting] = found = table.take(slots)
            missed = np.flatnonzero((self._keys.take(found, axis=1) != keys).any(axis=0))
            keys, waiting, slots = (
                keys.take(missed, axis=1),
                waiting[missed],
                (slots[missed] + 1) % len(table),
            )
        return rows

    def _slots(self, keys: Ints) -> Ints:
        return (hash_keys(keys) >> (65 - len(self._row_of_slot).bit_length())).astype(int)

    def _widen(self, size: int) -> None:
        known, table = self._keys[:, : self.count], np.full(size, _FREE, np.int32)
        self._keys, self._row_of_slot = np.empty((len(known), size // 2), np.int32), table
        self._keys[:, : self.count] = known
        for start in range(0, self.count, _KEYS_AT_ONCE):
            slots = self._slots(known[:, start : start + _KEYS_AT_ONCE])
            rows = np.arange(start, start + len(slots))
            while len(rows):
                free = table.take(slots) == _FREE
                table[slots[free]] = rows[free]
                missed = table.take(slots) != rows
                rows, slots = rows[missed], (slots[missed] + 1) % size
