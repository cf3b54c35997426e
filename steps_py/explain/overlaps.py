"""Divides contexts into groups in which each of two trees gives one pdf."""

import math
from typing import NamedTuple

from steps_py.core.decision_tree import HOLE, DecisionTree, Leaf
from steps_py.core.errors import StatetieError
from steps_py.core.limits import MAX_OVERLAPS
from steps_py.core.statistics import PDF_CLASS
from steps_py.explain.value_sets import branches

_Values = tuple[int, ...]


class Overlap(NamedTuple):
    pdfs: tuple[int, ...]
    values: _Values
    """As bits: the pdf classes, then the phones at each place of the window."""

    def contexts_per_phone(self, centre: int) -> int:
        return math.prod(mask.bit_count() for place, mask in enumerate(self.values) if place != 1 + centre)


def overlaps(first: DecisionTree, second: DecisionTree, centre: int, tops: list[_Values]) -> list[Overlap]:
    """Of all the contexts in `tops`, whose window holds both trees' with its middle at `centre`."""
    found: list[Overlap] = []
    pending = [(0, 0, top) for top in tops]
    while pending:
        one, other, values = pending.pop()
        below_other = _divided(second, other, centre, values)
        # The second tree goes down first where that divides nothing, so like trees stay in step.
        if len(below_other) != 1 and (below_one := _divided(first, one, centre, values)):
            pending += [(child, other, part) for child, part in below_one]
        elif below_other:
            pending += [(one, child, part) for child, part in below_other]
        elif len(found) < MAX_OVERLAPS:
            found.append(Overlap((_pdf(first, one), _pdf(second, other)), values))
        else:
            raise StatetieError(
                f"the trees cut the contexts into more than {MAX_OVERLAPS:,} groups; "
                "give --stats, to compare the contexts that were seen"
            )
    return found


def _pdf(tree: DecisionTree, index: int) -> int:
    return node.pdf if index != HOLE and isinstance(node := tree.nodes[index], Leaf) else HOLE


def _divided(tree: DecisionTree, index: int, centre: int, values: _Values) -> list[tuple[int, _Values]]:
    """The children that these contexts reach, each with its part of them."""
    if index == HOLE or isinstance(node := tree.nodes[index], Leaf):
        return []
    place = 0 if node.key == PDF_CLASS else 1 + centre + node.key - tree.central_position
    parts = [(child, part) for child, wanted in branches(node) if (part := values[place] & wanted)]
    if rest := values[place] - sum(part for _, part in parts):
        parts.append((HOLE, rest))
    return [(child, (*values[:place], part, *values[place + 1 :])) for child, part in parts]
