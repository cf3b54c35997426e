"""Opens Kaldi's names for single files: `-`, `command |`, `| command` and `file:offset`."""

import codecs
import gzip
import io
import re
import signal
import subprocess
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from steps_py.core.errors import StatetieError
from steps_py.core.files import naming_os_errors, reject_binary_data, whole_file
from steps_py.core.parallel import widen
from steps_py.core.text import WHITESPACE, decode_text

Name = str | Path
"""A string is a Kaldi name. A Path is only ever a file, and is unpacked if it ends in .gz."""

# Without pipefail, a stage that dies early in a pipe looks like a short archive.
_SHELL = ("bash", "-o", "pipefail", "-c")
_TEXT_BYTES_AT_ONCE = 1 << 20
_CUT_OFF_BY_READER = (-signal.SIGPIPE, 128 + signal.SIGPIPE)


def describe(name: Name) -> str:
    return "standard input" if name in ("", "-") else str(name)


def plain_file(name: Name) -> Path | None:
    """The file that `name` stands for, if it is one file from start to end."""
    if isinstance(name, str) and re.search(r"^-?$|^\s*\||\|\s*$|:\d+$", name, re.ASCII):
        return None
    return Path(name)


def split_offset(name: str) -> tuple[str, int] | None:
    match = re.fullmatch(r"(.+):([0-9]{1,18})", name)
    return (match[1], int(match[2])) if match else None


@contextmanager
def open_input(name: Name) -> Iterator[IO[bytes]]:
    with naming_os_errors(f"read {describe(name)}"):
        if isinstance(name, Path):
            try:
                with gzip.open(name) if name.suffix == ".gz" else name.open("rb") as stream:
                    yield cast(IO[bytes], stream)
            except (EOFError, zlib.error) as error:
                raise StatetieError(f"{name}: truncated or damaged gzip data ({error})") from None
        elif name in ("", "-"):
            yield sys.stdin.buffer
        elif name.rstrip().endswith("|"):
            with _output_of(name.rstrip()[:-1]) as output:
                yield output
        else:
            path, offset = split_offset(name) or (name, 0)
            with open(path, "rb") as file:
                if offset:
                    file.seek(offset)
                yield file


@contextmanager
def _output_of(command: str) -> Iterator[IO[bytes]]:
    process = subprocess.Popen([*_SHELL, command], stdout=subprocess.PIPE)
    output = cast(IO[bytes], process.stdout)
    widen(output)
    try:
        with output:
            yield output
        process.wait()
    except StatetieError:
        # If the command failed, that is the cause of whatever was wrong with its output.
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=1)
        _require_success(process, command, _CUT_OFF_BY_READER)
        raise
    finally:
        process.kill()
        process.wait()
    _require_success(process, command, _CUT_OFF_BY_READER)


def _require_success(process: subprocess.Popen[bytes], command: str, accepted: tuple[int, ...] = ()) -> None:
    if process.returncode and process.returncode not in accepted:
        raise StatetieError(f"the command `{command.strip()}` failed with status {process.returncode}")


@contextmanager
def open_output(name: Name) -> Iterator[IO[bytes]]:
    if isinstance(name, str) and name in ("", "-"):
        with naming_os_errors("write standard output"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
    elif isinstance(name, str) and name.lstrip().startswith("|"):
        command = name.lstrip()[1:]
        with (
            naming_os_errors(f"write to `{command.strip()}`"),
            subprocess.Popen([*_SHELL, command], stdin=subprocess.PIPE) as process,
        ):
            yield cast(IO[bytes], process.stdin)
        _require_success(process, command)
    elif path := plain_file(name):
        with whole_file(path) as stream:
            yield stream
    else:
        raise StatetieError(f"cannot write {name}: that is a name for input")


def text_lines(name: Name) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after its place in the form "file, line N"."""
    source, number = describe(name), 0
    with open_input(name) as stream:
        while block := b"".join(stream.readlines(_TEXT_BYTES_AT_ONCE)):
            reject_binary_data(block, source)
            text = decode_text(block if number else block.removeprefix(codecs.BOM_UTF8))
            for line in io.StringIO(text, newline=None):
                number += 1
                if line := line.strip(WHITESPACE):
                    yield f"{source}, line {number}", line
