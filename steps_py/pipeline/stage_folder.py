"""Our files in a directory that a stock script owns. The script deletes treeacc, so we keep a copy."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from steps_py.core.errors import StatetieError
from steps_py.core.files import fingerprint, remove_files
from steps_py.core.phones import PhoneNames
from steps_py.core.settings import Settings
from steps_py.core.statistics import StateStats
from steps_py.kaldi.phone_lists import write_phone_names
from steps_py.kaldi.streams import Name, plain_file
from steps_py.kaldi.trees import write_tree
from steps_py.pipeline.artifacts import DESCRIPTION_FILES, describe_tree
from steps_py.pipeline.description import read_description
from steps_py.pipeline.summary import Summary
from steps_py.pipeline.workspace import STAGES_FILE, workspace
from steps_py.stats.side_files import KEPT_SUFFIX, SIDE_FILE_SUFFIXES, list_side_files
from steps_py.tree.tying import Tying

KEPT = "treeacc" + KEPT_SUFFIX


def leave_artifacts(
    directory: Path,
    tying: Tying,
    stats: StateStats,
    names: PhoneNames,
    settings: Settings,
    inputs: Mapping[str, Name],
    summary: Summary,
    binary: bool,
) -> None:
    """Write the tree and all that describes it, together. `inputs` are the program's, by role."""
    files = {role: path for role, name in inputs.items() if (path := plain_file(name)) and path.is_file()}
    with workspace(directory) as work:
        write_tree(work.draft / "tree", tying.tree, binary)
        if "treeacc" in files and files["treeacc"].resolve() == (directory / "treeacc").resolve():
            shutil.copyfile(files["treeacc"], work.draft / KEPT)
        if names.names and not (directory / "phones.txt").exists():
            write_phone_names(work.draft / "phones.txt", names)
        fingerprints = {role: fingerprint(path) for role, path in files.items()}
        describe_tree(work.draft, tying, stats, names, settings, fingerprints, summary)
    _tidy(directory)


def kept_statistics(directory: Path) -> Path:
    """The copy, if the directory's tree is still the one that was grown from it."""
    if read_description(directory)["inputs"].get("treeacc") != fingerprint(directory / KEPT):
        raise StatetieError(
            f"{directory / KEPT} is stale: {directory / 'tree'} was grown from other statistics"
        )
    return directory / KEPT


def remove_job_side_files(directory: Path) -> None:
    """Remove the side files of the jobs' statistics, which the script has deleted."""
    side_files = [path for suffix in SIDE_FILE_SUFFIXES for path in directory.glob(f"*.treeacc{suffix}")]
    remove_files(*(path for path in side_files if not path.with_suffix("").exists()))


def _tidy(directory: Path) -> None:
    """Remove the side files of the jobs, and an earlier `statetie run`'s records."""
    remove_job_side_files(directory)
    remove_files(directory / STAGES_FILE)


def forget(directory: Path) -> None:
    """Remove our account of a tree that stock Kaldi has replaced."""
    if (directory / KEPT).exists() or (directory / STAGES_FILE).exists():
        _tidy(directory)
        remove_files(
            *(directory / name for name in (*DESCRIPTION_FILES, KEPT)), *list_side_files(directory / KEPT)
        )
