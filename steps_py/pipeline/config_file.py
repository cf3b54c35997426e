"""Parses settings from YAML, and remembers where each was written."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from steps_py.core.errors import StatetieError
from steps_py.core.files import read_text
from steps_py.core.settings import FILE, METHODS, RULES, Rule, fault_in, one_of, rules_of
from steps_py.core.text import WHITESPACE, split_fields
from steps_py.pipeline.yaml_nodes import compose_yaml, get_entries, get_location, is_mapping

if TYPE_CHECKING:
    import yaml

Made = TypeVar("Made")

STOCK = "stock"
PRESETS = (*METHODS, "recommended")
_FOLDER = Path(__file__).parent.parent / "conf"
_TRUTH = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_NOTHING = ("none", "null", "~", "")
_RULES_OF_OVERRIDES = RULES | {
    "method": one_of((*METHODS, STOCK)),
    "tree": FILE,
    "utt2spk": FILE,
}
_RULES = _RULES_OF_OVERRIDES | {
    "overrides": Rule(Mapping, 'settings by folder, such as "exp/tri3*": {method: stc}', optional=True),
}


class Given(NamedTuple):
    value: Any
    place: str


Config = dict[str, Given]


class PlacedWord(str):
    """A phone name that remembers where it was written, for the error if there is no such phone."""

    place = ""


def is_preset(config: str | Path) -> bool:
    return config in PRESETS and not Path(config).is_file()


def preset_or_file(config: str | Path) -> Path:
    return _FOLDER / f"{config}.yaml" if is_preset(config) else Path(config)


def read_config(config: str | Path | None, rules: Mapping[str, Rule] = _RULES) -> Config:
    """The keys that a file writes. The value of `overrides` maps each pattern to a Given Config."""
    if not config:
        return {}
    path = preset_or_file(config) if rules is _RULES else Path(config)
    top = compose_yaml(read_text(path), str(path))
    return {} if top is None else _config(top, str(path), rules)


def parse_assignments(assignments: Iterable[str], rules: Mapping[str, Rule] = _RULES) -> Config:
    given = {}
    for assignment in assignments:
        key, equals, text = (part.strip(WHITESPACE) for part in assignment.partition("="))
        place = f"--set {assignment}"
        if not equals:
            raise StatetieError(f"{place}: expected KEY=VALUE")
        given[key] = _given(key, compose_yaml(text, place), place, place, rules)
    return given


def plain_settings(kind: Callable[..., Made], config: str | Path | None, assignments: Iterable[str]) -> Made:
    """A dataclass of settings that has no presets or overrides. The assignments beat the file."""
    rules = rules_of(kind)
    given = read_config(config, rules) | parse_assignments(assignments, rules)
    return kind(**{key: value for key, (value, _) in given.items()})


def _config(mapping: "yaml.Node", source: str, rules: Mapping[str, Rule]) -> Config:
    if not is_mapping(mapping):
        raise StatetieError(f"{get_location(source, mapping)}: expected lines of `key: value`")
    entries = get_entries(mapping, source)
    if rules is _RULES_OF_OVERRIDES and "overrides" in entries:
        raise StatetieError(f"{entries['overrides'][1]}: an override cannot hold overrides")
    return {key: _given(key, node, place, source, rules) for key, (node, place) in entries.items()}


def _given(key: str, node: "yaml.Node | None", place: str, source: str, rules: Mapping[str, Rule]) -> Given:
    if key not in rules:
        from difflib import get_close_matches

        nearest = get_close_matches(key, rules, n=1, cutoff=0)[0]
        raise StatetieError(f"{place}: unknown setting {key}; the nearest is {nearest}")
    rule = rules[key]
    if node is None or isinstance(node.value, str):
        value = _scalar(rule, node.value if node else "")
    elif key == "questions" and is_mapping(node):
        value = _named_phones(node, source)
    elif key == "shared_questions" and is_mapping(node) and all(is_mapping(pair) for _, pair in node.value):
        value = {name: _named_phones(pair, source) for name, (pair, _) in get_entries(node, source).items()}
    elif key == "overrides" and is_mapping(node):
        value = {
            pattern: Given(_config(settings, source, _RULES_OF_OVERRIDES), line)
            for pattern, (settings, line) in get_entries(node, source).items()
        }
    else:
        raise StatetieError(f"{place}: {key} must be {rule.wanted}")
    if fault := fault_in(key, value, rule):
        raise StatetieError(f"{place}: {fault}")
    return Given(value, place)


def _scalar(rule: Rule, text: str) -> Any:
    """The text as the setting's type, or as it stands if it is not one."""
    kind = rule.kind
    if rule.optional and text.lower() in _NOTHING:
        return None
    if kind is bool:
        return _TRUTH.get(text.lower(), text)
    if kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def _named_phones(node: "yaml.Node", source: str) -> dict[str, tuple[str, ...]]:
    return {name: _phones(phones, source) for name, (phones, _) in get_entries(node, source).items()}


def _phones(node: "yaml.Node", source: str) -> tuple[str, ...]:
    """From a list of names, or one string of them."""
    items = [node] if isinstance(node.value, str) else node.value
    if not all(isinstance(getattr(item, "value", None), str) for item in items):
        raise StatetieError(
            f"{get_location(source, node)}: a question is a list of phones, such as [M, N, NG]"
        )
    words = []
    for item in items:
        for word in map(PlacedWord, split_fields(item.value)):
            word.place = get_location(source, item)
            words.append(word)
    if not words:
        raise StatetieError(f"{get_location(source, node)}: this question names no phones")
    return tuple(words)
