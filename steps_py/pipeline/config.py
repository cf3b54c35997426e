"""From a config, its overrides and KEY=VALUE words to the settings for one output folder."""

import glob
import logging
import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from steps_py.core.errors import StatetieError, located
from steps_py.core.settings import METHODS, RULES, WEIGHTED_METHODS, Settings, fault_in
from steps_py.pipeline.config_file import STOCK, Config, is_preset, parse_assignments, read_config

log = logging.getLogger(__name__)

CONTEXT_KEYS = ("context_width", "central_position")
_METHODS_THAT_USE = {
    "weight": WEIGHTED_METHODS,
    "folds": ("cv",),
    "merge_weight": ("cv",),
    "threshold": ("ml",),
    "merge_threshold": ("ml",),
    "round_leaves": ("ml",),
}


def load_settings(
    config: str | Path | None = None, assignments: Iterable[str] = (), folder: str | Path | None = None
) -> Settings:
    """The defaults, beaten by a YAML file or a preset's name, beaten by KEY=VALUE assignments.

    The file's `overrides` are matched against the output `folder`.
    """
    return select_settings(config, assignments, folder)[0]


def select_settings(
    config: str | Path | None, assignments: Iterable[str], output_directory: str | Path | None
) -> tuple[Settings, list[str]]:
    """As `load_settings`, together with messages for the log about which overrides match."""
    assigned = parse_assignments(assignments)
    directory = Path(output_directory) if output_directory else None
    given, messages = apply_overrides(read_config(config) | assigned, directory, Path())
    given |= assigned
    settings = _outside_a_recipe(given)
    warn_of_unused_settings(given)
    return settings, messages


def load_compared_settings(
    names: Iterable[str], config: str | Path | None, assignments: Iterable[str]
) -> dict[str, Settings]:
    """Return the settings of each name of the form PRESET_OR_FILE[:KEY=VALUE]...

    From lowest to highest precedence: a preset, `config`, a file, `assignments`, and the name's own
    assignments. The method is always that which the name stands for. Keys that it ignores are accepted.
    """
    shared, assigned = read_config(config), parse_assignments(assignments)
    if "method" in assigned:
        raise StatetieError(
            f"{assigned['method'].place}: every row would have that method; name the methods with --methods"
        )
    if value_of(shared, "overrides"):
        log.warning("%s: compare ignores overrides, which select by stage", shared["overrides"].place)
    settings_of_name = {}
    for name in names:
        source, *own_assignments = name.split(":")
        own = read_config(source)
        given = own | shared | {"method": own["method"]} if is_preset(source) else shared | own
        settings_of_name[name] = _outside_a_recipe(given | assigned | parse_assignments(own_assignments))
    return settings_of_name


def _outside_a_recipe(given: Config) -> Settings:
    if value_of(given, "method") == STOCK:
        raise StatetieError(f"{given['method'].place}: method stock is for an enabled recipe")
    if value_of(given, "tree"):
        raise StatetieError(f"{given['tree'].place}: a ready-made tree is for an enabled recipe")
    if value_of(given, "utt2spk"):
        log.warning("%s: utt2spk is for acc-tree-stats; here the data folder's holds", given["utt2spk"].place)
    return settings_from(given)


def value_of(given: Config, key: str) -> object:
    return given[key].value if key in given else None


def apply_overrides(given: Config, directory: Path | None, recipe: Path) -> tuple[Config, list[str]]:
    """Return `given` with the keys of the last override that matches `directory`, and log messages."""
    overrides = given["overrides"].value if "overrides" in given else None
    if not overrides or directory is None:
        return given, []
    labels = {pattern: f'"{pattern}" ({location})' for pattern, (_, location) in overrides.items()}
    matching = [pattern for pattern in overrides if _matches(pattern, directory, recipe)]
    unmatched = ", ".join(label for pattern, label in labels.items() if pattern not in matching)
    if not matching:
        return given, [f"No override matches {directory}; the patterns are {unmatched}"]
    messages = [f"{directory} takes the override {labels[matching[-1]]}"]
    if unmatched:
        messages.append(f"These overrides do not match it: {unmatched}")
    return given | overrides[matching[-1]].value, messages


def _matches(pattern: str, folder: Path, recipe: Path) -> bool:
    """By name or, since exp/ is often a link to another disk, by being the same folder."""
    pattern = os.path.normpath(pattern)
    if fnmatchcase(os.path.relpath(folder, recipe.resolve()), pattern):
        return True
    return folder.resolve() in [(recipe / name).resolve() for name in glob.glob(pattern, root_dir=recipe)]


def settings_from(given: Config) -> Settings:
    given = {key: given[key] for key in given if key in RULES}
    for key, (value, place) in given.items():
        if fault := fault_in(key, value, RULES[key]):
            raise StatetieError(f"{place}: {fault}")
    with located(" and ".join(given[key].place for key in CONTEXT_KEYS if key in given)):
        return Settings(**{key: value for key, (value, _) in given.items()})


def warn_of_unused_settings(given: Config) -> None:
    method = value_of(given, "method") or Settings.method
    for key, (_, place) in given.items():
        if method not in _METHODS_THAT_USE.get(key, METHODS):
            log.warning("%s: method %s has no use for %s", place, method, key)
