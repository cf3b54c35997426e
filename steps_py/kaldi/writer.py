"""Writes the primitives of Kaldi's binary and text objects to a stream."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from steps_py.core.arrays import Floats
from steps_py.core.text import encode_text
from steps_py.kaldi.reader import BINARY_HEADER
from steps_py.kaldi.streams import Name, open_output


class Writer:
    def __init__(self, stream: IO[bytes], binary: bool) -> None:
        self.stream = stream
        self.binary = binary
        self._encoded_lists: dict[tuple[int, ...], bytes] = {}  # a tree repeats a few long ones

    def token(self, word: str) -> None:
        self.stream.write(encode_text(f"{word} "))

    def integer(self, value: int) -> None:
        self.stream.write(struct.pack("<bi", 4, value) if self.binary else b"%d " % value)

    def unsigned(self, value: int) -> None:
        self.stream.write(struct.pack("<bI", -4, value) if self.binary else b"%d " % value)

    def integers(self, values: tuple[int, ...]) -> None:
        if values not in self._encoded_lists:
            self._encoded_lists[values] = (
                struct.pack(f"<bi{len(values)}i", 4, len(values), *values)
                if self.binary
                else b"[ " + b"%d " * len(values) % values + b"]\n"
            )
        self.stream.write(self._encoded_lists[values])

    def vector(self, values: Floats) -> None:
        """In binary."""
        self.token("FV")
        self.integer(len(values))
        self.stream.write(values.astype("<f4").tobytes())

    def matrix(self, values: Floats) -> None:
        if self.binary:
            self.token("FM")
            for size in values.shape:
                self.integer(size)
            self.stream.write(values.astype("<f4").tobytes())
        else:
            rows = (b"%.9g " * len(row) % tuple(row) for row in values.tolist())
            self.stream.write(b" [\n" + b"\n".join(rows) + b"]\n")

    def newline(self) -> None:
        if not self.binary:
            self.stream.write(b"\n")


@contextmanager
def create_object(name: Name, binary: bool) -> Iterator[Writer]:
    with open_output(name) as stream:
        if binary:
            stream.write(BINARY_HEADER)
        yield Writer(stream, binary)
