"""Tables of keyed objects: archives, script files, and the specifiers that name them."""

import codecs
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar, cast

import numpy as np

from steps_py.core.errors import StatetieError, located
from steps_py.core.text import convert_to_os_string, has_control_characters, split_fields, split_key
from steps_py.kaldi.reader import Reader
from steps_py.kaldi.streams import Name, describe, open_input, plain_file, split_offset, text_lines

log = logging.getLogger(__name__)

Value = TypeVar("Value")
Decoder = Callable[[Reader], Value]

_HINTS = {"s", "cs", "o", "ns", "ncs", "no", "bg", "b", "t", "p", "np"}
_RANGED = re.compile(r"^(.+)\[([^][]*)\]$")
_OFFSET_CONTEXT_BYTES = 32
_TEXT_OBJECT_START = re.compile(rb"[ \t]\s*[\[<0-9][\s!-~]*")  # from the separator after the key
_RANGE_OVERSHOOT = 3  # segment times are rounded, so Kaldi lets a range end a little late


class Specifier(NamedTuple):
    is_script: bool
    name: Name
    permissive: bool = False


def parse_specifier(specifier: str | Path) -> Specifier:
    """A string is a Kaldi rspecifier. A Path is a script file if it ends in .scp, else an archive."""
    if isinstance(specifier, Path):
        return Specifier(specifier.suffix == ".scp", specifier)
    head, colon, name = specifier.partition(":")
    options = [option.strip() for option in head.split(",")]
    kinds = [option for option in options if option not in _HINTS]
    if not colon or kinds not in (["ark"], ["scp"]):
        raise StatetieError(f"{specifier!r} does not name a table; write ark:FILE, scp:FILE or ark:COMMAND|")
    strictness = [option for option in options if option in ("p", "np")]
    return Specifier(kinds == ["scp"], name, strictness[-1:] == ["p"])


def read_table(specifier: str | Path, decode: Decoder[Value]) -> Iterator[tuple[str, Value]]:
    """Each key and object in turn. A repeated key is an error."""
    is_script, name, permissive = parse_specifier(specifier)
    if is_script:
        script = Script(name, decode)
        for key in script.places:
            with _passing_over_errors(permissive):
                yield key, script[key]
    else:
        with _passing_over_errors(permissive):
            yield from _read_archive(name, decode)


@contextmanager
def _passing_over_errors(permissive: bool) -> Iterator[None]:
    try:
        yield
    except StatetieError as error:
        if not permissive:
            raise
        log.warning("%s (passed over, as the option p asks)", error)


def _read_archive(name: Name, decode: Decoder[Value]) -> Iterator[tuple[str, Value]]:
    seen = set()
    with open_input(name) as stream:
        reader = Reader(stream, describe(name))
        reader.skip(codecs.BOM_UTF8)
        while not reader.at_end():
            key = reader.token()
            if has_control_characters(key):
                raise reader.error("expected the key of an archive entry, found binary data")
            reader.entry = key
            if key in seen:
                raise reader.error("this key appears twice")
            seen.add(key)
            reader.begin_object()
            yield key, decode(reader)


def read_keyed_lines(name: Name) -> dict[str, tuple[str, str]]:
    """For each line's first word, the line's location and the rest of it."""
    entries: dict[str, tuple[str, str]] = {}
    for location, line in text_lines(name):
        key, rest = split_key(line)
        if not rest:
            raise StatetieError(f"{location}: nothing follows {key}")
        if key in entries:
            raise StatetieError(f"{location}: {key} appears twice")
        entries[key] = location, rest
    return entries


def read_word_map(name: Name) -> dict[str, str]:
    """A file of two words a line, such as utt2spk."""
    entries = read_keyed_lines(name)
    for location, value in entries.values():
        if (field_count := 1 + len(split_fields(value))) > 2:
            raise StatetieError(f"{location}: expected two words, found {field_count}")
    return {key: value for key, (_, value) in entries.items()}


class Script(Generic[Value]):
    """The objects of a script file, each read when it is asked for."""

    def __init__(self, name: Name, decode: Decoder[Value]) -> None:
        self.places = read_keyed_lines(name)
        self._decode = decode

    def files(self) -> set[Path | None]:
        """Those that the entries name. None stands for what pipes read."""
        names = {_RANGED.sub(r"\1", name) for _, name in self.places.values()}
        without_offsets = {(split_offset(name) or (name,))[0] for name in names}
        return {plain_file(convert_to_os_string(name)) for name in without_offsets}

    def __getitem__(self, key: str) -> Value:
        location, name = self.places[key]
        ranged = _RANGED.fullmatch(name)
        name = convert_to_os_string(ranged[1] if ranged else name)
        with located(location):
            with open_input(name) as stream:
                reader = Reader(stream, name)
                reader.entry = key
                reader.begin_object()
                try:
                    value = self._decode(reader)
                except StatetieError:
                    _check_offset(name, reader.binary)
                    raise
            return _cut(value, ranged[2]) if ranged else value


def _check_offset(name: str, has_binary_header: bool) -> None:
    """Raise if `name` is ARCHIVE:OFFSET and no binary or text object starts at that offset."""
    if has_binary_header or not (archive_and_offset := split_offset(name)):
        return
    archive, offset = archive_and_offset
    with open_input(f"{archive}:{max(offset - 1, 0)}") as stream:
        context = stream.read(_OFFSET_CONTEXT_BYTES)
    if offset and not _TEXT_OBJECT_START.fullmatch(context):
        raise StatetieError(
            f"no object starts at the offset in {name}; the archive ends too early, or was rewritten "
            "after this script file was made"
        )


def _cut(matrix: Value, ranges: str) -> Value:
    """Rows, and perhaps columns, each given as first:last with both ends included."""
    parts = [re.fullmatch(r"(\d{1,10}):(\d{1,10})|:", part) for part in ranges.split(",")]
    if not isinstance(matrix, np.ndarray) or matrix.ndim != 2 or len(parts) > 2 or not all(parts):
        raise StatetieError(f"[{ranges}] is not a range of a matrix; write [0:9] or [0:9,0:12]")
    slices = []
    for part, size, overshoot in zip(parts, matrix.shape, (_RANGE_OVERSHOOT, 0), strict=False):
        first, last = (int(part[1]), int(part[2])) if part and part[1] else (0, size - 1)
        if not first <= last < size + overshoot or first >= size:
            raise StatetieError(f"[{ranges}] is outside a matrix of {matrix.shape[0]} by {matrix.shape[1]}")
        slices.append(slice(first, last + 1))
    return cast(Value, matrix[tuple(slices)])
