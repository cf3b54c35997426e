"""Hands a program's work to Kaldi's own: for `method: stock`, and for the trees of SGMM recipes."""

import logging
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

from steps_py.core.errors import StatetieError
from steps_py.core.files import naming_os_errors, remove_files
from steps_py.core.signals import terminate_with_parent
from steps_py.kaldi.streams import plain_file
from steps_py.kaldi.trees import tree_folder
from steps_py.pipeline.stage_folder import forget, remove_job_side_files
from steps_py.stats.side_files import list_side_files
from steps_py.stats.usage_file import read_usage
from steps_py.swap.path_line import SHIM_DIRECTORY
from steps_py.swap.shims import TWO_LEVEL_PROGRAM

log = logging.getLogger(__name__)

_HANDED_TO = "STATETIE_HANDED_TO"


def run_stock(name: str, arguments: list[str], out: str) -> int:
    """Returns its exit status. `out` is the argument that names the output."""
    directories = [
        directory for directory in os.get_exec_path() if Path(directory).parts[-2:] != (SHIM_DIRECTORY, "bin")
    ]
    program = shutil.which(name, path=os.pathsep.join(directories))
    if not program:
        raise StatetieError(f"this stage needs Kaldi's own {name}, which is not on the PATH")
    if os.environ.get(_HANDED_TO) == program:
        raise StatetieError(f"this stage needs Kaldi's own {name}, but {program} leads back to statetie")
    log.info("Running %s, which takes no setting from the YAML", program)
    with naming_os_errors(f"run {program}"):
        status = subprocess.run(
            [program, *arguments],
            env={**os.environ, _HANDED_TO: program},
            preexec_fn=partial(terminate_with_parent, os.getpid()),
        ).returncode
    if not status and name in ("build-tree", TWO_LEVEL_PROGRAM) and (directory := tree_folder(out)):
        forget(directory)
    return status if status >= 0 else 128 - status


def run_two_level(arguments: list[str], stats_file: str, tree_file: str, max_lost: float) -> int:
    """Enforce `max_lost`, run Kaldi's build-tree-two-level, and remove our side files. Returns its status."""
    stats_path = plain_file(stats_file)
    if stats_path:
        remove_job_side_files(stats_path.parent)
    if usage := read_usage(stats_file):
        usage.require(stats_file, max_lost)
    status = run_stock(TWO_LEVEL_PROGRAM, arguments, tree_file)
    if not status and stats_path and stats_path.parent == tree_folder(tree_file):
        remove_files(*list_side_files(stats_path))
    return status
