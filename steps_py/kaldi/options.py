"""Kaldi's command-line conventions, for our programs and for files such as cmvn_opts."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from steps_py.core.errors import StatetieError
from steps_py.kaldi.streams import text_lines

Default = bool | int | float | str

_COMMON: dict[str, Default] = {"config": "", "help": False, "print-args": True, "verbose": 0}
_TRUTH = dict.fromkeys(("true", "t", "1"), True) | dict.fromkeys(("false", "f", "0"), False)


def parse_options(
    arguments: Sequence[str], defaults: Mapping[str, Default], place: str
) -> tuple[dict[str, Any], list[str]]:
    """The options that were given, typed like their defaults, and the positional arguments."""
    known = {**_COMMON, **defaults}
    count = next((i for i, word in enumerate(arguments) if word == "--" or word[:2] != "--"), len(arguments))
    written = [_parse_option(word, known, place) for word in arguments[:count]]
    given = {}
    for config in (value for name, value in written if name == "config" and value):
        for line_place, line in text_lines(Path(str(config))):
            if option := line.partition("#")[0].strip():
                name, value = _parse_option(option, known, line_place)
                given[name] = value
    positional = list(arguments[count:])
    return given | dict(written), positional[1:] if positional[:1] == ["--"] else positional


def _parse_option(word: str, known: Mapping[str, Default], place: str) -> tuple[str, Default]:
    flag, equals, text = word.partition("=")
    name, text = flag[2:].strip().lower().replace("_", "-"), text.strip()
    if not flag.startswith("--") or name not in known:
        raise StatetieError(f"{place}: unknown option {flag}; the options are --{', --'.join(known)}")
    kind = type(known[name])
    if not equals:
        if kind is not bool:
            raise StatetieError(f"{place}: write {flag}=VALUE, with an equals sign")
        return name, True
    try:
        value = _TRUTH[text.lower()] if kind is bool else kind(text)
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "an integer", float: "a number"}[kind]
        raise StatetieError(f"{place}: {flag} takes {wanted}, not {text!r}") from None
    return name, value
