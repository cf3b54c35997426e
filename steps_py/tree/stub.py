"""The top of every tree, which leads each phone, and perhaps each pdf class, to its root."""

from collections.abc import Mapping, Sequence

from steps_py.core.decision_tree import HOLE, DecisionTree, Leaf, Node, Root, Split, Table
from steps_py.core.statistics import PDF_CLASS


def stub_tree(
    roots: Sequence[Root], class_counts: Mapping[int, int], context_width: int, centre: int
) -> tuple[DecisionTree, list[Root]]:
    """The stub in Kaldi's shape, and for each of its leaves the line of `roots` that it comes from."""
    nodes: list[Node] = []
    lines: list[Root] = []

    def add(node: Node) -> int:
        nodes.append(node)
        return len(nodes) - 1

    def add_leaf(root: Root) -> int:
        lines.append(root)
        return add(Leaf(len(lines) - 1))

    def add_roots(group: Sequence[Root]) -> int:
        if len(group) == 1 and group[0].shared:
            return add_leaf(group[0])
        children: list[int] = []
        if len(group) == 1:
            index = add(Table(PDF_CLASS, children))
            classes = max(class_counts.get(phone, 1) for phone in group[0].phones)
            children += [add_leaf(group[0]) for _ in range(classes)]
        elif all(len(root.phones) == 1 for root in group):
            index = add(Table(centre, children))
            children += [HOLE] * (1 + max(root.phones[0] for root in group))
            for root in group:
                children[root.phones[0]] = add_roots([root])
        else:
            half = len(group) // 2
            phones = tuple(sorted(phone for root in group[:half] for phone in root.phones))
            index = add(Split(centre, phones, children))
            children += [add_roots(group[:half]), add_roots(group[half:])]
        return index

    add_roots(roots)
    return DecisionTree(context_width, centre, nodes), lines
