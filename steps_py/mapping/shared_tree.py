"""One tree over the speakers of two languages, by shared decision tree clustering."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Ints
from steps_py.core.decision_tree import DecisionTree, Leaf, Root, Split, ValueSet, pdf_class_questions
from steps_py.core.settings import Settings
from steps_py.core.statistics import ABSENT, PDF_CLASS, StateStats
from steps_py.mapping.shared_questions import SILENCE, SharedQuestions
from steps_py.stats.sums import StatsSum
from steps_py.tree.build import build_tree
from steps_py.tree.criteria import Criterion, SharedDescriptionLength
from steps_py.tree.search import Stop

_POSITIONS = ("left phone", "phone", "right phone")


class SharedTree(NamedTuple):
    trees: list[DecisionTree]
    """The same nodes in each language's phone ids. A leaf's pdf is its number."""
    stops: Counter[Stop]


class _OnePrice(SharedDescriptionLength):
    def for_pdf_classes(self) -> Criterion:
        return self  # classes, unlike pdfs, have no need to keep a phone's states apart


def grow_shared_tree(
    stats: Sequence[StateStats],
    class_counts: Sequence[Mapping[int, int]],
    questions: SharedQuestions,
    settings: Settings,
) -> SharedTree:
    """From each language's triphone statistics by speaker. Silence is a leaf of its own."""
    # Phones that answer alike share a code, in whichever language.
    code_of_answers: dict[frozenset[str], int] = {}
    codes = []
    for language, phones in enumerate(class_counts):
        sets = {name: set(each[language]) for name, each in questions.items()}
        answers = {phone: frozenset(name for name in sets if phone in sets[name]) for phone in phones}
        codes.append({p: code_of_answers.setdefault(answers[p], len(code_of_answers) + 1) for p in phones})
    asked = {name: tuple(c for yes, c in code_of_answers.items() if name in yes) for name in questions}
    joint, language_of_speaker = _joined(stats, codes)

    speech = tuple(code for code in code_of_answers.values() if code not in asked[SILENCE])
    roots = [root for root in (Root(asked[SILENCE], split=False), Root(speech)) if root.phones]
    classes = max(count for counts in class_counts for count in counts.values())
    by_key = {key: list(filter(None, asked.values())) for key in range(len(_POSITIONS))}
    by_key[PDF_CLASS] = pdf_class_questions(classes)
    tying = build_tree(
        joint,
        roots,
        by_key,
        dict.fromkeys(code_of_answers.values(), classes),
        replace(settings, merge=False),
        criterion=_OnePrice(settings.weight),
        stub=_stub(roots),
        language_of_speaker=language_of_speaker,
    )
    return SharedTree([_decoded(tying.tree, code_of_phone) for code_of_phone in codes], tying.stops)


def _stub(roots: Sequence[Root]) -> DecisionTree:
    """Kaldi's own stub would be a table if each root had one code."""
    top = [Split(1, roots[0].phones, [1, 2])] * (len(roots) - 1)
    return DecisionTree(3, 1, [*top, *map(Leaf, range(len(roots)))])


def _joined(stats: Sequence[StateStats], codes: Sequence[Mapping[int, int]]) -> tuple[StateStats, Ints]:
    total = StatsSum.like(stats[0])
    for language, (own, code_of_phone) in enumerate(zip(stats, codes, strict=True)):
        assert own.speakers
        table = np.zeros(max(code_of_phone) + 2, np.int32)
        table[[*code_of_phone, ABSENT]] = [*code_of_phone.values(), ABSENT]
        contexts = np.column_stack([own.values(PDF_CLASS), table[own.contexts[:, 1:]]])
        names = tuple(f"{language} {name}" for name in own.speakers.names)
        total.add(replace(own, contexts=contexts, speakers=replace(own.speakers, names=names)))
    joint = total.total()
    assert joint.speakers
    return joint, np.array([int(name.split()[0]) for name in joint.speakers.names])


def _decoded(tree: DecisionTree, code_of_phone: Mapping[int, int]) -> DecisionTree:
    def phones(codes: ValueSet) -> ValueSet:
        return tuple(sorted(phone for phone, code in code_of_phone.items() if code in codes))

    nodes = [
        node._replace(values=phones(node.values)) if isinstance(node, Split) and node.key >= 0 else node
        for node in tree.nodes
    ]
    return replace(tree, nodes=nodes)


def parents_and_labels(
    trees: Sequence[DecisionTree], questions: SharedQuestions
) -> tuple[list[int], list[str]]:
    """Each node's parent, and the answer that leads to it."""
    names = {sets: name for name, sets in reversed(questions.items())}
    parents, labels = [0] * len(trees[0].nodes), ["all"] * len(trees[0].nodes)
    for index, copies in enumerate(zip(*(tree.nodes for tree in trees), strict=True)):
        if splits := [node for node in copies if isinstance(node, Split)]:
            key, values, children = splits[0]
            if key == PDF_CLASS:
                subject, answer = "pdf class", f"below {len(values)}"
            else:
                subject, answer = _POSITIONS[key], names.get(tuple(s.values for s in splits), "in a set")
            for child, verb in zip(children, ("is", "is not"), strict=True):
                parents[child], labels[child] = index, f"{subject} {verb} {answer}"
    return parents, labels
