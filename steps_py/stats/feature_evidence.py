"""Detects that an alignment directory has lost a file that its features were made with.

Kaldi's scripts that copy, combine or subset alignments drop some of those files, and the features that
remain possible are then not those that were aligned.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from steps_py.core.errors import StatetieError
from steps_py.core.text import decode_text
from steps_py.stats.feature_space import FeatureSpace, parse_feature_options

FEATURE_HINT = "Copy it from the directory that was aligned with, or align again"

_IMPLIED_FILES = {
    "splice_opts": "final.mat",
    "full.mat": "final.mat",
    "final.alimdl": "trans.1",
    "trans.[0-9]*": "trans.1",
    "raw_trans.[0-9]*": "raw_trans.1",
}
_ALIGNMENT_LOGS = ("align.1.log", "align.*.1.log", "align_pass2.1.log", "generate_lattices.1.log")
_COPY_LOGS = ("copy_ali_temp.1.log", "copy_alignments.1.log")
_COMMAND_BYTES = 1 << 16
_TRANSFORM_PATTERNS = {
    "final.mat": r"splice-feats\b[^|]*\|\s*transform-feats\s+\S+\.mat\s",
    "trans.1": r"transform-feats\s[^|]*/trans\.1\s",
    "raw_trans.1": r"transform-feats\s[^|]*/raw_trans\.1\s",
}
_PROGRAM_OF_OPTIONS = {"cmvn_opts": "apply-cmvn", "delta_opts": "add-deltas", "splice_opts": "splice-feats"}


def find_feature_mismatches(space: FeatureSpace) -> list[str]:
    """Return one message for each file that the directory of `space` shows to be missing or changed."""
    messages: dict[str, str] = {}
    for find_evidence in (_check_implied_files, _check_alignment_log, _check_source_directory):
        for file_name, evidence in find_evidence(space):
            path = space.directory / file_name
            state = "does not match the alignments" if path.exists() else "is missing"
            messages.setdefault(file_name, f"{path} {state}: {evidence}")
    return list(messages.values())


def _check_implied_files(space: FeatureSpace) -> Iterator[tuple[str, str]]:
    for pattern, implied_name in _IMPLIED_FILES.items():
        path = min(space.directory.glob(pattern), default=None)
        if path and not (space.directory / implied_name).exists():
            yield implied_name, f"{path} shows that the features were transformed with it"


def _check_alignment_log(space: FeatureSpace) -> Iterator[tuple[str, str]]:
    log_file, command = _read_logged_command(space.directory, _ALIGNMENT_LOGS)
    for file_name, pattern in _TRANSFORM_PATTERNS.items():
        if re.search(pattern, command) and not (space.directory / file_name).exists():
            yield file_name, f"{log_file} shows that the features were transformed with it"
    if space.matrix is not None and "add-deltas " in command and "splice-feats " not in command:
        yield "final.mat", f"{log_file} shows delta features"
    for file_name, options in space.options.items():
        if match := re.search(rf"\b{_PROGRAM_OF_OPTIONS[file_name]}((?: +--\S+)*) ", command):
            logged_text = re.sub(r"--utt2spk=\S+", "", match[1]).strip()
            with suppress(StatetieError):  # a log that cannot be parsed is no evidence
                if parse_feature_options(logged_text, file_name, str(log_file)) != options:
                    yield file_name, f"{log_file} shows {logged_text or 'the default options'}"


def _check_source_directory(space: FeatureSpace) -> Iterator[tuple[str, str]]:
    """Compare with the directory that copy_ali_dir.sh or subset_ali_dir.sh took the alignments from."""
    log_file, command = _read_logged_command(space.directory, _COPY_LOGS)
    if match := re.search(r"gunzip -c (\S+)/ali\.1\.gz", command):
        for file_name in ("final.mat", "trans.1", "raw_trans.1", "delta_opts", "cmvn_opts", "splice_opts"):
            source = Path(match[1], file_name)
            # An option file of one byte is a newline, which selects the defaults.
            if source.is_file() and source.stat().st_size > 1 and not (space.directory / file_name).exists():
                yield file_name, f"{log_file} shows that the alignments were made with {source}"


def _read_logged_command(directory: Path, patterns: tuple[str, ...]) -> tuple[Path | None, str]:
    """Return the newest matching log and the command that Kaldi's launchers write at its top."""
    paths = [path for pattern in patterns for path in (directory / "log").glob(pattern)]
    with suppress(OSError):
        if newest := max(paths, key=lambda path: (path.stat().st_mtime, path.name), default=None):
            with newest.open("rb") as stream:
                header = decode_text(stream.read(_COMMAND_BYTES))
            # Launchers for a queue write the host and the time first.
            commands = [line for line in header.split("\n") if re.search(r"\b(ark|scp)[a-z,]*:", line)]
            return newest, "".join(commands[:1])
    return None, ""
