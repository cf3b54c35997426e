"""The rule for what any command may overwrite. Commands apply it before they do any work.

An existing output is replaced only if it is none of the command's inputs, is writable, and is empty or
of the kind that the command writes there. The tree and phone table of a model are replaced only by force.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from steps_py.core.errors import StatetieError
from steps_py.core.files import naming_os_errors
from steps_py.kaldi.streams import Name, plain_file
from steps_py.stats.side_files import ORIGINALS, SIDE_FILE_SUFFIXES, SPEAKERS, USAGE, get_side_file

INITIAL_MODEL = "1.mdl"
"""Made from the tree and its statistics alone, so it holds no training that could be lost."""

_HEADER_BYTES = 4096
_HEADER_PREFIX = rb"(?:\xef\xbb\xbf)?\s*(?:\x00B)?"
_MODEL_FILES = ("*.mdl", "*.alimdl", "ali.*.gz", "HCLG.fst")


class FileKind(NamedTuple):
    description: str
    signature: bytes | None
    """A regular expression that matches the start of such a file, if it has a recognizable one."""
    is_side_file: bool = False
    """Whether the file is also recognized by lying beside a recognized output, so even if damaged."""


TREE = FileKind("a Kaldi tree", rb"ContextDependency\s")
STATISTICS = FileKind("a file of tree statistics", rb"BTS\s")
PHONE_SETS = FileKind("a list of phone sets", rb"[\s0-9]*\Z")
COMPILED_QUESTIONS = FileKind("a file of compiled questions", rb"<Questions>")
REGRESSION_TREE = FileKind("a regression tree", rb"<REGTREE>")
TRANSFORMS = FileKind("an archive of regression-tree transforms", rb"\S+\s+(?:\x00B)?<F?MLLRXFORM>")
REPORT = FileKind("a statetie report", rb"(?s:<!doctype html>.*<title>statetie report</title>)")
_SIDE_FILE = FileKind("a file that statetie wrote", None, is_side_file=True)
_JSON = _SIDE_FILE._replace(signature=rb'\{\s*"format_version"')
_ARRAYS = _SIDE_FILE._replace(signature=rb"PK\x03\x04")
_TABLE = _SIDE_FILE._replace(signature=rb"#\s*statetie\s")

_KIND_OF_FILE_NAME = {
    **dict.fromkeys(("tree", "shared.tree"), TREE),
    **dict.fromkeys(("treeacc", "treeacc.kept"), STATISTICS),
    **dict.fromkeys(("input.regtree", "output.regtree", "global.regtree"), REGRESSION_TREE),
    **dict.fromkeys(("state_map.txt", "pdf2class.txt"), _TABLE),
    **dict.fromkeys(("frames.bin", "tokens.bin", "labels.bin"), _SIDE_FILE),
    "questions.int": PHONE_SETS,
    "questions.qst": COMPILED_QUESTIONS,
    "phones.txt": FileKind("a phone table", rb"\S+[ \t]+[0-9]+\s*(?:[\r\n]|\Z)"),
    "mapping.txt": FileKind("a state mapping", rb"(?ms:#\s*statetie\s|.*^format_version\s)"),
    "compare.txt": FileKind("a table of statetie compare", rb"row\s+name\s"),
    "compare.csv": FileKind("a table of statetie compare", rb"row,name,"),
    "compare.png": FileKind("a PNG image", rb"\x89PNG"),
    "words.txt": FileKind("a list with one word on each line", rb"\S+\r?\n"),
    "vectors.ark": FileKind("an archive of vectors", rb"\S+ \x00BFV "),
    "vectors.txt": FileKind("a file of word vectors", rb"[0-9]+ [0-9]+\r?\n"),
}
_KIND_OF_SUFFIX = {
    **dict.fromkeys((".json", USAGE), _JSON),
    **dict.fromkeys((SPEAKERS, ORIGINALS, ".npz", ".pt"), _ARRAYS),
}
_DEPENDENT_FILES = {"tree": _MODEL_FILES, "phones.txt": (*_MODEL_FILES, "topo", "L.fst")}


class DependentFileError(StatetieError):
    """The output would invalidate a model, alignments or a lang directory."""


def check_output_directory(
    directory: Path, file_names: Iterable[str], inputs: Iterable[Name] = (), *, force: bool = False
) -> None:
    """Apply `check_outputs` to files with fixed names, which determine their kinds."""
    paths = [directory / name for name in file_names]
    outputs = {path: _KIND_OF_FILE_NAME.get(path.name) or _KIND_OF_SUFFIX[path.suffix] for path in paths}
    check_outputs(outputs.items(), inputs, force=force)


def check_statistics_output(output: Name, inputs: Iterable[Name] = ()) -> None:
    """Apply `check_outputs` to a treeacc and its side files."""
    if path := plain_file(output):
        side_files = {get_side_file(path, suffix): _KIND_OF_SUFFIX[suffix] for suffix in SIDE_FILE_SUFFIXES}
        check_outputs([(path, STATISTICS), *side_files.items()], inputs)


def check_outputs(
    outputs: Iterable[tuple[Name, FileKind]], inputs: Iterable[Name] = (), *, force: bool = False
) -> None:
    """Raise `StatetieError` unless each of the `outputs` may be written as a file of its kind.

    Pipes and devices are exempt. `force` allows replacing a file on which others in its directory depend.
    """
    kinds = {path: kind for name, kind in outputs if (path := plain_file(name))}
    input_files = [path for name in inputs if (path := plain_file(name)) and path.is_file()]
    existing = {path: kind for path, kind in kinds.items() if path.is_file()}
    for path in kinds:
        if path.is_dir():
            raise StatetieError(f"cannot write {path}: it is a directory")
        if path in existing and any(path.samefile(input_file) for input_file in input_files):
            raise StatetieError(f"{path} is an input of this command and would be lost; name another output")
        if not force:
            _check_no_dependent_files(path)
    _check_kinds(existing)


def _check_no_dependent_files(path: Path) -> None:
    for location in (path, path.resolve()):
        for pattern in _DEPENDENT_FILES.get(location.name, ()):
            # Reverse order puts final.mdl before the numbered models.
            for dependent in sorted(location.parent.glob(pattern), reverse=True):
                if dependent.name != INITIAL_MODEL:
                    raise DependentFileError(
                        f"{dependent} depends on {location}, which would be replaced; name another output"
                    )


def _check_kinds(existing: Mapping[Path, FileKind]) -> None:
    headers = {path: _read_header(path) for path in existing}
    recognized = {
        path
        for path, kind in existing.items()
        if kind.signature and headers[path] and re.match(_HEADER_PREFIX + kind.signature, headers[path])
    }
    recognized_directories = {path.parent for path in recognized}
    for path, kind in existing.items():
        if not os.access(path, os.W_OK):
            raise StatetieError(f"{path} is read-only; make it writable, or name another output")
        is_own_side_file = kind.is_side_file and path.parent in recognized_directories
        if headers[path] and path not in recognized and not is_own_side_file:
            raise StatetieError(
                f"{path} exists and is not {kind.description}, so it would be lost; "
                "remove it, or name another output"
            )


def _read_header(path: Path) -> bytes:
    with naming_os_errors(f"read {path}"), path.open("rb") as stream:
        return stream.read(_HEADER_BYTES)
