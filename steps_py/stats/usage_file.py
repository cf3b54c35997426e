"""The utterances that a treeacc has and lacks, kept beside it so that max_lost holds over all jobs."""

import zlib
from pathlib import Path

from steps_py.core.files import check_version, naming_os_errors, reading_json, remove_files, write_text
from steps_py.core.text import format_json
from steps_py.kaldi.streams import Name, plain_file
from steps_py.stats.side_files import USAGE, get_side_file
from steps_py.stats.usage import Usage

FORMAT_VERSION = 1
_STAMPED_BYTES = 1 << 20


def usage_file(treeacc: Path) -> Path:
    return get_side_file(treeacc, USAGE)


def _regular_file(treeacc: Name) -> Path | None:
    path = plain_file(treeacc)
    # Not a link, such as /dev/stdout: nothing can lie beside what that stands for.
    return path if path and path.is_file() and not path.is_symlink() else None


def _stamp(treeacc: Path) -> list[int]:
    """Other utterances change sums throughout the file, so its size and its start tell them."""
    with naming_os_errors(f"read {treeacc}"), treeacc.open("rb") as stream:
        return [treeacc.stat().st_size, zlib.crc32(stream.read(_STAMPED_BYTES))]


def write_usage(treeacc: Name, usage: Usage | None) -> None:
    """After the treeacc itself. Without `usage`, an earlier file is removed."""
    if not (path := _regular_file(treeacc)):
        return
    if usage is None:
        remove_files(usage_file(path))
        return
    content = {"format_version": FORMAT_VERSION, "treeacc": _stamp(path), **vars(usage)}
    write_text(usage_file(path), format_json(content) + "\n")


def read_usage(treeacc: Name) -> Usage | None:
    """None if another program wrote the statistics."""
    if not (path := _regular_file(treeacc)) or not usage_file(path).exists():
        return None
    with reading_json(usage_file(path), "remove it, or accumulate again") as content:
        check_version(usage_file(path), content["format_version"], FORMAT_VERSION)
        lost = {reason: list(map(str, utterances)) for reason, utterances in content["lost"].items()}
        frame_counts = {utterance: int(count) for utterance, count in content.get("frame_counts", {}).items()}
        usage = Usage(list(map(str, content["used"])), lost, frame_counts, dict(content.get("inputs", {})))
        return usage if content["treeacc"] == _stamp(path) else None
