"""Puts a tree's nodes into words: what each asks, and which phones and states reach it."""

from functools import cached_property
from typing import Any, NamedTuple

from steps_py.core.decision_tree import Leaf, Split, Table, ValueSet
from steps_py.core.statistics import PDF_CLASS
from steps_py.explain.subject import Subject, classes_told
from steps_py.explain.value_sets import Shorthand, branches, mask_of, members, ranges

View = dict[str, Any]


class Scope(NamedTuple):
    """The central phones and pdf classes that can reach a node, as bits."""

    phones: int
    classes: int

    def narrowed(self, key: int, centre: int, values: int) -> "Scope":
        if key == centre:
            return Scope(self.phones & values, self.classes)
        return Scope(self.phones, self.classes & values) if key == PDF_CLASS else self


def position_name(offset: int) -> str:
    side = "left" if offset < 0 else "right" if offset else "centre"
    return side if abs(offset) < 2 else f"{side} {abs(offset)}"


class Wording:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.centre = subject, subject.tree.central_position
        self.top = Scope(mask_of(subject.phones), (1 << subject.most_classes) - 1)
        self.short = Shorthand(subject.names, self.top.phones, subject.base_names)
        self._described: dict[Scope, View] = {}

    @cached_property
    def scopes(self) -> list[Scope]:
        nodes = self.subject.tree.nodes
        scopes = [self.top] * len(nodes)
        for index, node in enumerate(nodes):
            if not isinstance(node, Leaf):
                for child, values in branches(node):
                    scopes[child] = scopes[index].narrowed(node.key, self.centre, values)
        return scopes

    @cached_property
    def phones_by_class_count(self) -> dict[int, int]:
        """By the topology or, failing that, by the classes that the tree tells apart for each phone."""
        counts = self.subject.class_counts
        if not counts:
            counts = dict.fromkeys(self.subject.phones, 1)
            told = {
                (classes_told(node), scope.phones)
                for node, scope in zip(self.subject.tree.nodes, self.scopes, strict=True)
                if not isinstance(node, Leaf) and node.key == PDF_CLASS
            }
            for count, phones in sorted(told):
                counts |= dict.fromkeys(members(phones), max(count, 1))
        groups: dict[int, int] = {}
        for phone, count in counts.items():
            groups[count] = groups.get(count, 0) | 1 << phone
        return groups

    def about(self, key: int) -> str:
        return "pdf class" if key == PDF_CLASS else position_name(key - self.centre)

    def value(self, key: int, value: int) -> str:
        return str(value) if key == PDF_CLASS else self.subject.names[value] if value else "<eps>"

    def neighbours(self, mask: int) -> str:
        return "<eps>" if mask == 1 else self.short(mask) + ", or <eps>" * (mask & 1)

    def question(self, key: int, values: ValueSet | None, scope: Scope) -> View:
        """Without `values`, the question of a table."""
        if values is None:
            return {"key": key, "values": None, "text": f"which {self.about(key)}"}
        if key == PDF_CLASS:
            listed = " ".join(ranges(values))
        elif key == self.centre:
            listed = self.short(mask_of(values), scope.phones)
        else:
            listed = self.neighbours(mask_of(values))
        names = list(values) if key == PDF_CLASS else [self.value(key, value) for value in values]
        return {"key": key, "values": names, "text": f"{self.about(key)} in {{{listed}}}"}

    def answer(self, node: Split | Table, values: int) -> str:
        """For one of the node's branches."""
        if isinstance(node, Split):
            return "yes" if values >= 0 else "no"
        return self.value(node.key, values.bit_length() - 1)

    def states(self, scope: Scope) -> View:
        if scope not in self._described:
            self._described[scope] = self._states(scope)
        return self._described[scope]

    def _states(self, scope: Scope) -> View:
        most = max(
            (count for count, group in self.phones_by_class_count.items() if group & scope.phones), default=0
        )
        classes = members(scope.classes & (1 << most) - 1)
        # Without a topology, the last class that the tree tells apart stands for any later ones too.
        later = "+" * (not self.subject.class_counts and most - 1 in classes)
        return {
            "phones": [self.subject.names[phone] for phone in members(scope.phones)],
            "pdf_classes": list(classes),
            "text": f"{self.short(scope.phones)}, pdf class {' '.join(ranges(classes)) or 'none'}{later}",
        }

    def node(self, index: int, scope: Scope) -> View:
        """What a node asks or answers, and the facts that are known about it."""
        node = self.subject.tree.nodes[index]
        view: View = {"id": index}
        if isinstance(node, Leaf):
            view["pdf"] = node.pdf
        else:
            view["question"] = self.question(
                node.key, node.values if isinstance(node, Split) else None, scope
            )
        return view | self.subject.facts[index].known()
