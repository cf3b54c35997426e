"""The marked line in path.sh. Recipes may share that file through links, so it can hold several."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

SHIM_DIRECTORY = ".statetie"
MARKER_FILE = "statetie.enabled"
"""Marks a recipe whose path.sh is a symbolic link, since `cp -r *` keeps the link but skips the shims."""
MARK = "by `statetie enable`; keep it last"

_MARK = f" # {MARK}".encode()
_OWNS_LINE_BREAK = b"; it added the line break before"
# The line acts in the recipe that it names, in one that was moved or copied with SHIM_DIRECTORY or
# MARKER_FILE, and in any copy of the file itself, such as a git clone's. Only a recipe that shares the
# file is exempt.
# If SHIM_DIRECTORY/path.sh has run the lines that follow, it sets statetie_done, and they are not run again.
_LOGIC = (
    "; statetie_recipe=.; statetie_file=${BASH_SOURCE:-./path.sh}; "
    '[ -e path.sh ] || statetie_recipe=$(dirname "$statetie_file"); '
    f'if [ -z "${{statetie_nested-}}" ] && {{ [ -d "$statetie_recipe/{SHIM_DIRECTORY}" ] || '
    f'[ -e "$statetie_recipe/{MARKER_FILE}" ] || [ "$statetie_recipe" -ef "$statetie_origin" ] || '
    '! [ "$statetie_file" -ef "$statetie_origin/path.sh" ]; }; then '
    f'if [ -f "$statetie_recipe/{SHIM_DIRECTORY}/path.sh" ] && '
    f'. "$statetie_recipe/{SHIM_DIRECTORY}/path.sh"; '
    'then [ -z "${statetie_done-}" ] || { unset statetie_done; return 0; }; else '
    f'echo "path.sh: {SHIM_DIRECTORY} is damaged or was not copied; '
    'run statetie enable or statetie disable" >&2; '
    "case $- in *i*) ;; *) exit 1 ;; esac; fi; fi"
).encode()
_ORIGIN = rb"statetie_origin=(?P<recipe>.+) statetie_config=(?P<config>.+); statetie_recipe=\.;"
_VERSION_1_ORIGIN = rb".* -ef (?P<recipe>.+) \]; then "
_MARKED = re.compile(rb".*" + re.escape(_MARK) + rb"(?P<owns>;.*)?\r?\n?")


def with_line(content: bytes, recipe: Path, config: str = "") -> bytes:
    """With the recipe's line after all lines of the user's. It records `config` for a later `enable`."""
    assignments = f"statetie_origin={shlex.quote(str(recipe))} statetie_config={shlex.quote(config)}"
    line = os.fsencode(assignments) + _LOGIC + _MARK
    for last in reversed(_lines(content)):
        if last.startswith(line):
            return content
        if not _MARKED.fullmatch(last):
            break
    content = without_line(content, recipe)
    if content and not content.endswith(b"\n"):
        return content + b"\n" + line + _OWNS_LINE_BREAK + b"\n"
    return content + line + b"\n"


def without_line(content: bytes, recipe: Path) -> bytes:
    """Without every marked line but those of other recipes that share the file."""
    kept: list[bytes] = []
    spare_break = False
    for line in _lines(content):
        marked = _MARKED.fullmatch(line)
        if marked and not _is_for_another(line, recipe):
            spare_break |= bool(marked["owns"])
            continue
        kept.append(line.replace(_MARK, _MARK + _OWNS_LINE_BREAK) if marked and spare_break else line)
        spare_break = False
    content = b"".join(kept)
    return content.removesuffix(b"\n") if spare_break else content


def _lines(content: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", content)


def find_recorded_config(content: bytes, recipe: Path) -> str | None:
    """Return the config that the recipe's own marked line records, or None if no line records one."""
    for line in reversed(_lines(content)):
        match = re.match(_ORIGIN, line)
        if match and not _is_for_another(line, recipe):
            with suppress(ValueError):  # the line was edited
                return _unquote(match["config"])
    return None


def _is_for_another(line: bytes, recipe: Path) -> bool:
    if not (match := re.match(_ORIGIN, line) or re.match(_VERSION_1_ORIGIN, line)):
        return False
    try:
        named = Path(_unquote(match["recipe"]))
        return not named.samefile(recipe) and (named / "path.sh").samefile(recipe / "path.sh")
    except (OSError, ValueError):  # it was moved, or the line was edited
        return False


def _unquote(word: bytes) -> str:
    return "".join(shlex.split(os.fsdecode(word)))
