"""The directory that the line in path.sh reads: a script for the PATH, and programs by Kaldi's names."""

import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from steps_py.pipeline.config_file import PRESETS
from steps_py.swap.path_line import MARK, MARKER_FILE, SHIM_DIRECTORY

TWO_LEVEL_PROGRAM = "build-tree-two-level"
PROGRAMS = (
    *("acc-tree-stats", "sum-tree-stats", "cluster-phones", "compile-questions", "build-tree"),
    TWO_LEVEL_PROGRAM,
)
RECIPE_VARIABLE = "STATETIE_RECIPE"
_HEADER = "# Written by `statetie enable` (format version 2). `statetie disable` removes it.\n"
_CONFIG_COMMENT = "# Config: "

_PATH_SCRIPT = f"""{_HEADER}\
[ -z "${{statetie_nested-}}" ] || return 0
statetie_bin=$(cd -P "$statetie_recipe/{SHIM_DIRECTORY}/bin" >/dev/null && pwd) || return 1
for statetie_program in {" ".join(PROGRAMS)}; do
  [ -x "$statetie_bin/$statetie_program" ] || return 1
done
# If lines follow the marked one, run the recipe's file to its end, so that none can put Kaldi before us.
statetie_marked= statetie_nested=
while IFS= read -r statetie_line || [ -n "$statetie_line" ]; do
  case $statetie_line in
    *'{MARK}'*) statetie_marked=1 ;;
    '' | '#'*) ;;
    *) statetie_nested=$statetie_marked ;;
  esac
done <"${{statetie_file:-/dev/null}}" # a line of version 1 does not name its file
[ -z "$statetie_nested" ] || {{ . "$statetie_file"; statetie_done=1; }}
export PATH="$statetie_bin:$PATH"
unset statetie_bin statetie_config statetie_file statetie_line statetie_marked statetie_nested
unset statetie_origin statetie_program statetie_recipe
"""


def shim_files(recipe: Path, config: str = "") -> dict[Path, str]:
    """The content of each file, by path. `config` is a preset's name or a path, which may be relative."""
    if not config:
        settings = ""
    elif config in PRESETS:
        settings = f"export STATETIE_CONFIG={config}\n"
    elif os.path.isabs(config):
        settings = f"export STATETIE_CONFIG={shlex.quote(config)}\n"
    else:
        settings = f'export STATETIE_CONFIG="${RECIPE_VARIABLE}"/{shlex.quote(config)}\n'
    # -E and -P: the recipe's PYTHONPATH, PYTHONHOME and own modules are for another Python.
    program = f"""#!/bin/sh
{_HEADER}\
python={shlex.quote(sys.executable)}
if [ ! -x "$python" ]; then
  printf 'ERROR (statetie) %s has gone; run statetie enable again, or statetie disable\\n' "$python" >&2
  exit 255
fi
{RECIPE_VARIABLE}=$(cd -P "${{0%/*}}/../.." >/dev/null && pwd) || exit 255
export {RECIPE_VARIABLE}
{settings}\
exec "$python" -E -P -m steps_py """
    files = {recipe / SHIM_DIRECTORY / "bin" / name: f'{program}{name} "$@"\n' for name in PROGRAMS}
    return files | {
        recipe / SHIM_DIRECTORY / "path.sh": _PATH_SCRIPT,
        recipe / SHIM_DIRECTORY / ".gitignore": "*\n",
    }


def format_marker_file(config: str) -> str:
    return f"{_HEADER}{_CONFIG_COMMENT}{config}\n"


def read_installed_config(recipe: Path) -> str | None:
    """Return the config that the recipe's programs or its marker file name, or None if it has neither."""
    with suppress(OSError, ValueError):
        shim = os.fsdecode((recipe / SHIM_DIRECTORY / "bin" / "build-tree").read_bytes())
        if not (match := re.search(r"(?m)^export STATETIE_CONFIG=(.+)$", shim)):
            return ""
        config = "".join(shlex.split(match[1]))
        if relative := re.fullmatch(rf"\${RECIPE_VARIABLE}/(?:\./)?(.+)", config):
            config = f"./{relative[1]}"
        # Version 1 names a preset by its file, in an environment that may have gone.
        preset = re.search(rf"/steps_py/conf/({'|'.join(PRESETS)})\.yaml$", config)
        return preset[1] if preset else config
    with suppress(OSError):
        return os.fsdecode((recipe / MARKER_FILE).read_bytes()).partition(_CONFIG_COMMENT)[2].rstrip("\n")
    return None
