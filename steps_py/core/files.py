"""Text input, fingerprints, and output that appears whole or not at all."""

import codecs
import errno
import hashlib
import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from steps_py.core.errors import StatetieError
from steps_py.core.signals import exit_if_signaled
from steps_py.core.text import decode_text, encode_text

_CONTENT_ERRORS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


@contextmanager
def naming_os_errors(action: str) -> Iterator[None]:
    """Turn an OSError into "cannot <action>: <cause>"."""
    try:
        yield
    except OSError as error:
        raise StatetieError(f"cannot {action}: {error.strerror or error}") from None


def reject_binary_data(content: bytes, name: object) -> None:
    if b"\0" in content:
        raise StatetieError(f"{name}: expected text, found binary or UTF-16 data; save the file as UTF-8")


def read_text(path: Path) -> str:
    with naming_os_errors(f"read {path}"):
        content = path.read_bytes()
    reject_binary_data(content, path)
    return decode_text(content.removeprefix(codecs.BOM_UTF8))


@contextmanager
def reading_json(path: Path, hint: str) -> Iterator[dict[str, Any]]:
    """One of our files. If the block trips over its content, the file is damaged."""
    try:
        yield dict(json.loads(read_text(path)))
    except _CONTENT_ERRORS as error:
        raise StatetieError(f"{path} is damaged ({_describe_exception(error)}); {hint}") from None


@contextmanager
def reading_archive(path: Path, hint: str) -> Iterator[IO[bytes]]:
    """Open one of our zip files of arrays. An error of the block is called damage only if it is that."""
    import pickle
    import tokenize

    # NumPy parses array headers as Python source, and PyTorch unpickles.
    content_errors = (*_CONTENT_ERRORS, EOFError, SyntaxError, tokenize.TokenError, pickle.UnpicklingError)
    with naming_os_errors(f"read {path}"), path.open("rb") as stream:
        try:
            yield stream
        except (StatetieError, MemoryError):
            raise
        except Exception as error:
            cause = _describe_exception(error)
            if isinstance(error, content_errors) or not _is_intact_zip(stream):
                raise StatetieError(f"{path} is damaged ({cause}); {hint}") from None
            raise StatetieError(f"cannot load {path}, although its checksums are valid: {cause}") from None


def _is_intact_zip(stream: IO[bytes]) -> bool:
    import zipfile

    try:
        return zipfile.ZipFile(stream).testzip() is None
    except OSError as error:
        if error.errno in (None, errno.EINVAL):  # a corrupt offset or compressed stream
            return False
        raise
    except MemoryError:
        raise
    except Exception:  # zipfile raises many types for corrupt headers
        return False


def _describe_exception(error: Exception) -> str:
    first_line = str(error).partition("\n")[0][:200]
    return f"{type(error).__name__}: {first_line}" if first_line else type(error).__name__


def read_count(path: Path, most: int) -> int:
    """The number in a file such as num_jobs."""
    text = read_text(path).strip()
    if not re.fullmatch(r"[0-9]{1,9}", text) or not 1 <= int(text) <= most:
        raise StatetieError(f"{path}: expected a number from 1 to {most}, found {text[:40]!r}")
    return int(text)


def check_version(path: str | Path, found: object, known: int) -> None:
    if found != known:
        raise StatetieError(f"{path} has format version {found}; upgrade statetie")


def fingerprint(path: Path) -> str:
    with naming_os_errors(f"read {path}"), path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """A stream whose content replaces `path` only if the block ends well."""
    with naming_os_errors(f"write {path}"):
        if path.exists() and not path.is_file():  # /dev/null or a named pipe: nothing to replace
            with path.open("wb") as stream:
                yield stream
            return
        final = path.resolve()
        draft = final.with_name(f".{final.name}.{os.urandom(4).hex()}.partial")
        try:
            with draft.open("xb") as stream:
                yield stream
            exit_if_signaled()
            replace_file(draft, final)
        finally:
            draft.unlink(missing_ok=True)


def replace_file(source: Path, target: Path) -> None:
    """Rename `source` to `target` durably. A replaced file's permissions are kept."""
    sync_path(source)
    with suppress(FileNotFoundError, PermissionError):  # a new file, or a file system without modes
        source.chmod(stat.S_IMODE(target.stat().st_mode))
    source.replace(target)
    sync_path(target.parent)


def sync_path(path: Path) -> None:
    """Flush a file or a directory to storage, where the file system and the permissions allow it."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


def remove_files(*paths: Path) -> None:
    for path in paths:
        with naming_os_errors(f"remove {path}"):
            path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as stream:
        stream.write(encode_text(text))
