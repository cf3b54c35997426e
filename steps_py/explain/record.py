"""What tree.json recorded about a tree's growth."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from steps_py.core.decision_tree import HOLE, DecisionTree, Leaf, Node
from steps_py.core.errors import located
from steps_py.core.settings import RULES, Settings
from steps_py.pipeline.description import reading_description


class Facts(NamedTuple):
    """About one node. None is unknown, or does not apply."""

    frames: float | None = None
    speakers: int | None = None
    gain: float | None = None
    threshold: float | None = None
    stop: str | None = None

    def known(self) -> dict[str, Any]:
        return {name: fact for name, fact in self._asdict().items() if fact is not None}


class Record(NamedTuple):
    tree: DecisionTree
    """With its nodes numbered as in tree.json."""
    facts: list[Facts]
    grown: list[bool]
    """Which nodes are roots or below one. None is in a ready-made tree."""
    settings: Settings
    inputs: dict[str, str]
    excludes_copies: bool
    """Whether the tree was grown from one copy of each recording, by utt2uniq."""


def read_record(folder: Path, tree: DecisionTree) -> Record:
    with reading_description(folder) as content:
        entries = content["nodes"]
        ids = [0] * len(tree.nodes)
        nodes: list[Node] = [Leaf(HOLE)] * len(tree.nodes)
        for index, node in enumerate(tree.nodes):
            if not isinstance(node, Leaf):
                children = [HOLE if child is None else child for child in entries[ids[index]]["children"]]
                for own, child in zip(node.children, children, strict=True):
                    if own == HOLE == child:
                        continue
                    if own == HOLE or child <= ids[index]:
                        raise ValueError(child)
                    ids[own] = child
                node = node._replace(children=children)
            nodes[ids[index]] = node
        if not len(set(ids)) == len(entries) == len(nodes):
            raise ValueError(len(entries))
        facts = [
            Facts(
                _number(entry["occupancy"]),
                None if entry["speakers"] is None else int(entry["speakers"]),
                _number(entry.get("gain")),
                _number(entry.get("threshold")),
                str(entry["stop"]) if "stop" in entry else None,
            )
            for entry in entries
        ]
        with located(str(folder / "tree.json")):
            settings = Settings(**{key: value for key, value in content["settings"].items() if key in RULES})
        grown = ["gain" in entry for entry in entries]
        excludes_copies = bool(content["summary"].get("original_frames"))
        return Record(replace(tree, nodes=nodes), facts, grown, settings, content["inputs"], excludes_copies)


def _number(value: float | None) -> float | None:
    return None if value is None else float(value)
