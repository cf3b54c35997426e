"""Our own descriptions of a tree: state_map.txt, pdf2class.txt and tree.json."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from steps_py import __version__
from steps_py.core.arrays import row_order
from steps_py.core.decision_tree import HOLE, Leaf, Split, ValueSet
from steps_py.core.files import fingerprint, write_text
from steps_py.core.parallel import side_by_side
from steps_py.core.phones import PhoneNames
from steps_py.core.settings import Settings
from steps_py.core.statistics import ABSENT, PDF_CLASS, StateStats
from steps_py.core.text import escape_surrogates
from steps_py.pipeline.description import TREE_JSON_VERSION
from steps_py.pipeline.lang import named_questions
from steps_py.pipeline.regression import PDF2CLASS, write_pdf_classes
from steps_py.pipeline.summary import Summary
from steps_py.tree.node_totals import node_counts
from steps_py.tree.tying import Tying

STATE_MAP_VERSION = 1
DESCRIPTION_FILES = ("tree.json", "state_map.txt", PDF2CLASS)
TREE_FILES = ("tree", *DESCRIPTION_FILES)


def describe_tree(
    folder: Path,
    tying: Tying,
    stats: StateStats,
    names: PhoneNames,
    settings: Settings,
    inputs: Mapping[str, str],
    summary: Summary,
) -> None:
    """Write all three for the `tree` in `folder`. `inputs` are fingerprints by role."""
    tree_sha256 = fingerprint(folder / "tree")
    head = {
        "format_version": TREE_JSON_VERSION,
        "statetie_version": __version__,
        "tree_sha256": tree_sha256,
        "settings": {**vars(settings), "min_count": settings.least_count, "quorum": settings.speaker_share},
        "inputs": inputs,
        "summary": asdict(summary),
    }
    own = {phones: name for name, phones in named_questions(settings.questions, names).items()}
    writers = (
        lambda: write_pdf_classes(folder, tying, stats, tree_sha256),
        lambda: _write_state_map(folder / "state_map.txt", tying, stats, names, tree_sha256),
        lambda: _write_tree_json(folder / "tree.json", head, tying, stats, names, own),
    )
    side_by_side(lambda number: writers[number](), len(writers))


def _write_state_map(
    path: Path, tying: Tying, stats: StateStats, names: PhoneNames, tree_sha256: str
) -> None:
    width, centre = tying.tree.context_width, tying.tree.central_position
    order = row_order([stats.values(centre), *(stats.contexts.T - ABSENT)])
    spelling = np.array(["*", *(names[phone] for phone in range(stats.contexts[:, 1:].max() + 1))], object)
    columns = [spelling[stats.values(key)[order] - ABSENT] for key in range(width)]
    columns += [stats.values(PDF_CLASS)[order], tying.pdf_of_record[order], stats.occupancy[order]]
    row = "%s " * width + "%d %d %.10g\n"
    window = " ".join(f"phone{key - centre:+d}" if key != centre else "phone" for key in range(width))
    write_text(
        path,
        f"# statetie state map, format_version {STATE_MAP_VERSION}, tree_sha256 {tree_sha256}\n"
        f"# {window} pdf_class pdf occupancy\n"
        + "".join(map(row.__mod__, zip(*(column.tolist() for column in columns), strict=True))),
    )


def _write_tree_json(
    path: Path,
    head: Mapping[str, Any],
    tying: Tying,
    stats: StateStats,
    names: PhoneNames,
    question_names: Mapping[ValueSet, str],
) -> None:
    questions: dict[tuple[bool, ValueSet], int] = {}
    nodes = []
    frames, speakers = node_counts(tying.tree, stats, tying.node_of_record)
    for index, node in enumerate(tying.tree.nodes):
        entry: dict[str, Any] = {"id": index}
        if isinstance(node, Leaf):
            entry["pdf"] = node.pdf
        else:
            entry["key"] = node.key
            if isinstance(node, Split):
                entry["question"] = questions.setdefault((node.key == PDF_CLASS, node.values), len(questions))
            entry["children"] = [None if child == HOLE else child for child in node.children]
        entry |= {"occupancy": frames[index], "speakers": speakers and speakers[index]}
        if verdict := tying.verdicts.get(index):
            entry |= {"gain": _rounded(verdict.gain), "threshold": _rounded(verdict.threshold)}
            if verdict.stop is not None:
                entry["stop"] = verdict.stop.name.lower()
        nodes.append(entry)
    described = [
        {"pdf_classes": values}
        if about_classes
        else {"name": question_names.get(values), "phones": [names[phone] for phone in values]}
        for about_classes, values in questions
    ]
    encode = json.JSONEncoder(ensure_ascii=False, default=dict).encode
    parts = [f"{encode(key)}: {encode(value)}" for key, value in head.items()]
    for key, items in (("questions", described), ("nodes", nodes)):  # one a line, for grep and diff
        parts.append(f'"{key}": [\n' + ",\n".join(map(encode, items)) + "\n]")
    write_text(path, escape_surrogates("{\n" + ",\n".join(parts) + "\n}\n"))


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
