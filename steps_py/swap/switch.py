"""Enables and disables statetie in a recipe."""

import os
import re
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

from steps_py.core.errors import StatetieError
from steps_py.core.files import naming_os_errors, whole_file
from steps_py.pipeline.config_file import PRESETS, is_preset, read_config
from steps_py.swap.path_line import MARKER_FILE, SHIM_DIRECTORY, find_recorded_config, with_line, without_line
from steps_py.swap.shims import PROGRAMS, format_marker_file, read_installed_config, shim_files

_ANSWER = "statetie-finds:"


def enable(recipe: str | Path, config: str | Path | None = None) -> bool:
    """Make the recipe's scripts call our programs. Returns whether any file changed.

    `config` is a YAML file, which each stage reads anew, or a preset's name. With None, an enabled
    recipe keeps its config; "" removes it. If the recipe does not find our programs afterwards, it is
    put back as it was.
    """
    directory, content = _open(Path(recipe))
    if re.search(r"[:\n\r]", str(directory)):
        raise StatetieError(
            f"{str(directory)!r}: a folder with a colon or a line break cannot go on the PATH"
        )
    if config is None:
        config = read_enabled_config(directory)
        read_config(directory / config if config and config not in PRESETS else config)
    else:
        read_config(config)
        config = _normalize_config(config, directory)
    if re.search(r"[\n\r]", config):
        raise StatetieError(f"{config!r}: the name of the config cannot have a line break")
    files = shim_files(directory, config)
    if (directory / "path.sh").is_symlink() or (directory / MARKER_FILE).exists():
        files[directory / MARKER_FILE] = format_marker_file(config)
    new_contents = {path: os.fsencode(text) for path, text in files.items()}
    new_contents[directory / "path.sh"] = with_line(content, directory, config)
    with naming_os_errors(f"read {directory / SHIM_DIRECTORY}"):
        before = {path: path.read_bytes() if path.exists() else None for path in new_contents}
    changed = [path for path in new_contents if before[path] != new_contents[path]]
    try:
        with naming_os_errors(f"write in {directory}"):
            (directory / SHIM_DIRECTORY / "bin").mkdir(parents=True, exist_ok=True)
            for path in changed:
                _put(path, new_contents[path])
            for name in PROGRAMS:
                (directory / SHIM_DIRECTORY / "bin" / name).chmod(0o755)
        _check(directory)
    except BaseException:
        for path in changed:
            with suppress(OSError, StatetieError):
                _put(path, before[path])
        _remove_empty_directories(directory)
        raise
    return bool(changed)


def read_enabled_config(recipe: str | Path) -> str:
    """Return the preset, or the path from the recipe, that it was enabled with. Empty if there is none."""
    directory, content = _open(Path(recipe))
    config = read_installed_config(directory)
    return (find_recorded_config(content, directory) or "") if config is None else config


def _normalize_config(config: str | Path, recipe: Path) -> str:
    """Name a file within the recipe relative to it, so that the recipe can move."""
    if not config or is_preset(config):
        return str(config)
    path = Path(config).parent.resolve() / Path(config).name
    return f"./{path.relative_to(recipe)}" if path.is_relative_to(recipe) else str(path)


def disable(recipe: str | Path) -> bool:
    """Remove what `enable` added, and nothing else. Returns whether there was anything."""
    directory, content = _open(Path(recipe))
    restored = without_line(content, directory)
    ours = [path for path in (*shim_files(directory), directory / MARKER_FILE) if path.exists()]
    with naming_os_errors(f"write in {directory}"):
        if restored != content:
            _put(directory / "path.sh", restored)
        for path in ours:
            path.unlink()
    _remove_empty_directories(directory)
    return restored != content or bool(ours)


def _open(recipe: Path) -> tuple[Path, bytes]:
    with naming_os_errors(f"read {recipe / 'path.sh'}, which every recipe folder has"):
        return recipe.resolve(), (recipe / "path.sh").read_bytes()


def _put(path: Path, content: bytes | None) -> None:
    """Give a file this content, or remove it. Its mode stays, and so do links to it."""
    if content is None:
        path.unlink()
    elif not path.exists():
        path.write_bytes(content)
    elif not os.access(path, os.W_OK):
        raise StatetieError(f"{path.resolve()} is read-only; give the recipe a writable copy")
    elif path.stat().st_nlink > 1 or path.stat().st_uid != os.geteuid():
        with path.open("r+b") as stream:  # a new file would lose the hard links or the owner
            stream.write(content)
            stream.truncate()
    else:
        with whole_file(path) as draft:
            draft.write(content)


def _remove_empty_directories(recipe: Path) -> None:
    with suppress(OSError):
        (recipe / SHIM_DIRECTORY / "bin").rmdir()
    with suppress(OSError):
        (recipe / SHIM_DIRECTORY).rmdir()


def _check(recipe: Path) -> None:
    """Source path.sh as the recipe's scripts do, and run the build-tree that they would."""
    ours = recipe / SHIM_DIRECTORY / "bin" / "build-tree"
    script = (
        f'. ./path.sh >&2; found=$(command -v build-tree); echo "{_ANSWER}$found"; '
        f'[ "$found" -ef {shlex.quote(str(ours))} ] || exit 1; echo >&2; build-tree --help'
    )
    result = subprocess.run(
        ["bash", "-c", script], cwd=recipe, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
    )
    answered, found = result.stdout.startswith(_ANSWER), result.stdout.removeprefix(_ANSWER).strip()
    said = result.stderr.strip().rpartition("\n")[2]
    if not answered:
        raise StatetieError(f"{recipe / 'path.sh'} exits before its end" + f": {said}" * bool(said))
    if not found or Path(found).resolve() != ours.resolve():
        raise StatetieError(
            f"{recipe / 'path.sh'} never reaches its last line, or changes folder before it, so the "
            f"recipe would run {found or 'no build-tree'}" + f": {said}" * bool(said)
        )
    if result.returncode:
        raise StatetieError(f"statetie does not start after {recipe / 'path.sh'}: {said}")
