"""Reads the primitives of Kaldi's binary and text objects from a stream."""

import codecs
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from steps_py.core.errors import StatetieError
from steps_py.core.limits import MAX_OBJECT_BYTES
from steps_py.core.text import decode_text
from steps_py.kaldi.streams import Name, describe, open_input

BINARY_HEADER = b"\0B"
_READ_AHEAD = 1 << 15
_LARGEST_READ = 1 << 26
_LONGEST_TOKEN = 4096
_VISIBLE = re.compile(rb"\S")
_TOKEN = re.compile(rb"\s{0,%d}+(\S{1,%d})[ \t]?" % (_LONGEST_TOKEN - 1, _LONGEST_TOKEN))
_SIZED_INTEGER = struct.Struct("<bi")
_TRUNCATED = "the data ends too early; is it truncated?"

Number = TypeVar("Number", int, float)


class Reader:
    """A position in a stream. Its errors name the file and the place."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.binary = False
        self.entry = ""
        """The key of the table entry being read, for messages."""
        self._stream = stream
        self._name = name
        self._buffer = b""
        self._at = 0
        self._bytes_before = 0
        self._lines_before = 0

    def error(self, cause: str) -> StatetieError:
        if self.entry:
            place = f"entry {self.entry}"
        elif self.binary:
            place = f"byte {self._bytes_before + self._at}"
        else:
            place = f"line {self._lines_before + self._lines_read() + 1}"
        return StatetieError(f"{self._name}, {place}: {cause}")

    def _lines_read(self) -> int:
        return 0 if self.binary else self._buffer.count(b"\n", 0, self._at)

    def _fill(self, size: int) -> int:
        """Try to hold `size` unread bytes; returns how many are held."""
        held = len(self._buffer) - self._at
        if held >= size:
            return held
        if size > MAX_OBJECT_BYTES:
            raise self.error(f"an object of {size} bytes is past the limit of {MAX_OBJECT_BYTES}")
        self._bytes_before += self._at
        self._lines_before += self._lines_read()
        parts = [self._buffer[self._at :]]
        # In steps, so that a false size costs no more memory than the data that is there.
        while held < size and (part := self._stream.read(min(size - held + _READ_AHEAD, _LARGEST_READ))):
            parts.append(part)
            held += len(part)
        self._buffer, self._at = b"".join(parts), 0
        return held

    def peek(self, size: int) -> memoryview:
        """The next `size` bytes, or as many as there are, left unread."""
        self._fill(size)
        return memoryview(self._buffer)[self._at : self._at + size]

    def _advance(self, size: int) -> int:
        """Read `size` bytes; returns where in the buffer they start."""
        if self._at + size > len(self._buffer) and self._fill(size) < size:
            raise self.error(_TRUNCATED)
        self._at += size
        return self._at - size

    def take(self, size: int) -> memoryview:
        if size < 0:
            raise self.error(f"a negative size ({size}); the data is damaged")
        start = self._advance(size)
        return memoryview(self._buffer)[start : self._at]

    def array(self, dtype: DTypeLike, count: int) -> NDArray[Any]:
        return np.frombuffer(self.take(np.dtype(dtype).itemsize * count), dtype)

    def skip(self, prefix: bytes) -> bool:
        """Read `prefix` if it comes next."""
        found = self.peek(len(prefix)) == prefix
        self._at += len(prefix) * found
        return found

    def begin_object(self) -> None:
        self.binary = self.skip(BINARY_HEADER)
        if not self.binary:
            self.skip(codecs.BOM_UTF8)

    def at_end(self) -> bool:
        """Skips white space."""
        while self._fill(1):
            if visible := _VISIBLE.search(self._buffer, self._at):
                self._at = visible.start()
                return False
            self._at = len(self._buffer)
        return True

    def until(self, end: bytes, or_eof: bool = False) -> bytes:
        """What precedes the byte `end`, which is read too."""
        while (found := self._buffer.find(end, self._at)) < 0:
            held = len(self._buffer) - self._at
            if self._fill(2 * held + 1) == held:
                if or_eof:
                    return bytes(self.take(held))
                raise self.error(_TRUNCATED)
        return bytes(self.take(found - self._at + 1)[:-1])

    def token(self) -> str:
        """The next word. One space or tab after it is read too."""
        while True:
            self._fill(2 * _LONGEST_TOKEN)
            if match := _TOKEN.match(self._buffer, self._at):
                break
            if self.at_end():
                raise self.error(_TRUNCATED)
        self._at = match.end()
        return decode_text(match[1])

    def expect(self, *choices: str) -> str:
        found = self.token()
        if found not in choices:
            raise self.error(f"expected {' or '.join(choices)}, found {found[:40]!r}")
        return found

    def parse(self, kind: type[Number], word: str) -> Number:
        try:
            return kind(word)
        except ValueError:
            wanted = "an integer" if kind is int else "a number"
            raise self.error(f"expected {wanted}, found {word[:40]!r}") from None

    def numbers(self, words: list[bytes], dtype: DTypeLike) -> NDArray[Any]:
        try:
            return np.array(words, dtype)
        except (ValueError, OverflowError) as error:
            raise self.error(f"not a list of numbers ({str(error)[:80]})") from None

    def integer_line(self) -> NDArray[np.int32]:
        line = self.until(b"\n", or_eof=True).strip()
        try:
            return np.loadtxt([line], np.int32, comments=None, ndmin=1) if line else np.zeros(0, np.int32)
        except ValueError as error:
            raise self.error(f"not a list of numbers ({str(error)[:80]})") from None

    def integer(self, what: str = "an integer", least: int = -(2**31), most: int = 2**31 - 1) -> int:
        """An int32 or uint32 within bounds."""
        if self.binary:
            start = self._advance(5)
            size, value = _SIZED_INTEGER.unpack_from(self._buffer, start)
            if abs(size) != 4:
                raise self.error(f"expected {what}; the data is damaged or of another kind")
        else:
            value = self.parse(int, self.token())
        if not least <= value <= most:
            raise self.error(f"{what} is {value}, outside {least} to {most}")
        return int(value)

    def real(self) -> float:
        if not self.binary:
            return self.parse(float, self.token())
        size = self.take(1)[0]
        if size not in (4, 8):
            raise self.error("expected a real number; the data is damaged or of another kind")
        return float(self.array(f"<f{size}", 1)[0])

    def boolean(self) -> bool:
        letter = chr(self.take(1)[0]) if self.binary else self.token()
        if letter not in ("T", "F"):
            raise self.error(f"expected T or F, found {letter[:40]!r}")
        return letter == "T"

    def bracketed(self) -> bytes:
        """The text between [ and ]."""
        if self.at_end() or not self.skip(b"["):
            raise self.error(f"expected [, found {self.token()[:40]!r}")
        return self.until(b"]")

    def integer_array(self) -> NDArray[np.int32]:
        if self.binary:
            return np.frombuffer(self.take(4 * self.integer("a length", 0)), "<i4")
        return self.numbers(self.bracketed().split(), np.int32)

    def integers(self) -> list[int]:
        return list(self.integer_array().tolist())


@contextmanager
def open_object(name: Name) -> Iterator[Reader]:
    """A reader at the start of a file that holds one object, binary or text."""
    with open_input(name) as stream:
        reader = Reader(stream, describe(name))
        reader.begin_object()
        yield reader
