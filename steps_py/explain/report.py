"""One HTML page about a tree, which needs no other file."""

import json
from pathlib import Path
from string import Template
from typing import NamedTuple

import numpy as np

from steps_py.core.decision_tree import Leaf, Split
from steps_py.core.files import read_text
from steps_py.core.phones import RARE_PHONE_FRAMES
from steps_py.explain import charts
from steps_py.explain.show import show_summary
from steps_py.explain.subject import Subject
from steps_py.explain.text import facts, summary_lines
from steps_py.explain.value_sets import branches
from steps_py.explain.wording import Scope, View, Wording
from steps_py.tree.likelihood import tied_likelihood
from steps_py.tree.node_totals import node_gains


def report_data(subject: Subject) -> View:
    """All that the page says, but for its charts."""
    words = Wording(subject)
    tops = _tops(words)
    asked: dict[tuple[int, object, int], int] = {}
    questions: list[View] = []
    scopes: dict[Scope, int] = {}
    nodes = []
    for index, (node, scope) in enumerate(zip(subject.tree.nodes, words.scopes, strict=True)):
        known = subject.facts[index].known()
        view: View = {"states": scopes.setdefault(scope, len(scopes))}
        if isinstance(node, Leaf):
            view["pdf"] = node.pdf
        else:
            values = node.values if isinstance(node, Split) else None
            key = node.key, values, scope.phones * (node.key == words.centre)
            if asked.setdefault(key, len(asked)) == len(questions):
                questions.append(words.question(node.key, values, scope) | {"uses": 0, "gain": 0})
            view["question"] = asked[key]
            view["children"] = [(words.answer(node, mask), child) for child, mask in branches(node)]
            if index not in tops.above:
                questions[asked[key]]["uses"] += 1
                questions[asked[key]]["gain"] += known.get("gain", 0)
        nodes.append(view | {"facts": facts(view | known)})
    return {
        "summary": show_summary(subject),
        "phones": _phones(words),
        "questions": questions,
        "states": [words.states(scope) for scope in scopes],
        "roots": tops.roots,
        "nodes": nodes,
    }


def report(subject: Subject) -> str:
    """The page's HTML."""
    data = report_data(subject)
    data["base_names"] = [(subject.names[phone], base) for phone, base in subject.base_names.items()]
    data["lines"] = list(summary_lines(data["summary"]))
    # Names reach the page only as data, in which no tag can start.
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    page = Template(read_text(Path(__file__).with_name("report.html")))
    return page.substitute(data=embedded, **_charts(subject, data["roots"]))


class _Tops(NamedTuple):
    roots: list[int]
    above: set[int]


def _tops(words: Wording) -> _Tops:
    """The roots that tree.json records or, without it, where questions about the phone itself end."""
    subject, tops, pending = words.subject, _Tops([], set()), [0]
    grown = subject.growth.grown if subject.growth else None
    while pending:
        node = subject.tree.nodes[index := pending.pop()]
        if isinstance(node, Leaf) or (grown[index] if grown else index in subject.root_masks):
            tops.roots.append(index)
        else:
            tops.above.add(index)
            pending += reversed([child for child, _ in branches(node)])
    return tops


def _phones(words: Wording) -> View | None:
    subject = words.subject
    if not (stats := subject.stats):
        return None
    frames = np.bincount(stats.values(words.centre), stats.occupancy, max(subject.phones) + 1)
    unseen = [phone for phone in subject.phones if not frames[phone]]
    rare = sorted((frames[phone], phone) for phone in subject.phones if 0 < frames[phone] < RARE_PHONE_FRAMES)
    return {
        "rare_below": RARE_PHONE_FRAMES,
        "rare": {subject.names[phone]: round(float(count), 3) for count, phone in rare},
        "unseen": [subject.names[phone] for phone in unseen],
    }


def _charts(subject: Subject, roots: list[int]) -> dict[str, str]:
    drawn = dict.fromkeys(("size", "occupancy"), "<p>This needs statistics: give --stats.</p>")
    drawn["coverage"] = "<p>This needs statistics by speaker, which statetie accumulates.</p>"
    if frames := subject.frames_of_pdf:
        drawn["occupancy"] = charts.occupancy_chart(list(frames.values()))
    if stats := subject.stats:
        tree, total = subject.tree, float(stats.occupancy.sum())
        sizes, gains = charts.best_first(tree, node_gains(tree, stats, subject.node_of_record), roots)
        pdfs = np.unique(tree.pdfs_at(subject.node_of_record), return_inverse=True)[1]
        at_leaves, at_pdfs = (
            tied_likelihood(len(tree.nodes), groups, stats.moments, stats.variance_floor)
            for groups in (subject.node_of_record, pdfs)
        )
        merged = len(subject.leaves_of_pdf), (gains[-1] + at_pdfs - at_leaves) / total
        drawn["size"] = charts.size_curve(sizes, [gain / total for gain in gains], merged)
        if stats.speakers:
            present = stats.speakers.spread(pdfs, len(subject.leaves_of_pdf))[0]
            drawn["coverage"] = charts.coverage_chart(present.tolist(), len(stats.speakers.names))
    return drawn
