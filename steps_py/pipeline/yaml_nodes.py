"""Parses YAML into nodes. Unlike values they have line numbers, and a phone named `no` stays text."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from steps_py.core.errors import StatetieError
from steps_py.core.limits import MAX_YAML_CHARACTERS, MAX_YAML_DEPTH

if TYPE_CHECKING:
    from yaml import Node

_MERGE_KEY = "<<"


def compose_yaml(text: str, source: str) -> Node | None:
    """Return the top node of `text`, or None if it is empty. `source` names it in errors."""
    import yaml  # lazily, since most calls of the Kaldi-named programs have no YAML

    class Loader(yaml.BaseLoader):
        def check_printable(self, data: str) -> None:
            """Reject only ASCII control characters, since phone names may be in any encoding."""
            super().check_printable(re.sub(r"[^\x00-\x7f]", "?", data))

    if len(text) > MAX_YAML_CHARACTERS:
        raise StatetieError(f"{source}: longer than the limit of {MAX_YAML_CHARACTERS:,} characters")
    try:
        node: Node | None = yaml.compose(text.expandtabs(), Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise StatetieError(f"{source}, line {line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise StatetieError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise StatetieError(f"{source}: nested deeper than the limit of {MAX_YAML_DEPTH} levels") from None
    if node:
        _check_expanded_size(node, source)
    return node


def _check_expanded_size(top: Node, source: str) -> None:
    """Apply the limits of size and depth to the document as it is with every alias expanded."""
    # Memoized by node, so that a node costs one visit however many aliases refer to it.
    size_and_height: dict[Node, tuple[int, int]] = {}

    def measure_node(node: Node, depth: int) -> tuple[int, int]:
        if node not in size_and_height and depth <= MAX_YAML_DEPTH:
            size = 1 + (len(node.value) if isinstance(node.value, str) else 0)
            height = 0
            for child in _list_children(node):
                child_size, child_height = measure_node(child, depth + 1)
                size += child_size
                height = max(height, child_height + 1)
            size_and_height[node] = size, height
        size, height = size_and_height.get(node, (0, 0))
        if depth + height > MAX_YAML_DEPTH:
            raise StatetieError(
                f"{get_location(source, node)}: nested deeper than the limit of {MAX_YAML_DEPTH} levels, "
                "or an alias refers to itself"
            )
        if size > MAX_YAML_CHARACTERS:
            raise StatetieError(
                f"{get_location(source, node)}: its aliases expand past the limit of "
                f"{MAX_YAML_CHARACTERS:,} characters"
            )
        return size, height

    measure_node(top, 0)


def is_mapping(node: Node) -> bool:
    return getattr(node, "id", None) == "mapping"


def _is_sequence(node: Node) -> bool:
    return getattr(node, "id", None) == "sequence"


def _list_children(node: Node) -> list[Node]:
    if is_mapping(node):
        return [child for pair in node.value for child in pair]
    return [] if isinstance(node.value, str) else list(node.value)


def get_location(source: str, node: Node) -> str:
    return source if source.startswith("--set ") else f"{source}, line {node.start_mark.line + 1}"


def get_entries(mapping: Node, source: str) -> dict[str, tuple[Node, str]]:
    """Return the value node and the location of each key, with merge keys (`<<`) resolved.

    The mapping's own keys take precedence over merged ones, and an earlier merged mapping over a later.
    """
    entries: dict[str, tuple[Node, str]] = {}
    merged: dict[str, tuple[Node, str]] = {}
    for key, node in mapping.value:
        location = get_location(source, key)
        if not isinstance(key.value, str):
            raise StatetieError(f"{location}: a key must be a word")
        if key.value == _MERGE_KEY and not key.style:
            for base in node.value if _is_sequence(node) else [node]:
                if not is_mapping(base):
                    raise StatetieError(f"{location}: << takes a mapping or a list of them, as in <<: *base")
                merged = get_entries(base, source) | merged
        elif key.value in entries:
            raise StatetieError(f"{location}: {key.value} appears twice")
        else:
            entries[key.value] = node, location
    # The order matters to `overrides`, where the last match applies.
    return {key: entry for key, entry in merged.items() if key not in entries} | entries
