"""Which phones are stress or tone variants of one another, as the tree's roots confirm it."""

from collections.abc import Iterable

from steps_py.core.decision_tree import DecisionTree, Leaf, Split
from steps_py.core.phones import PhoneNames, strip_positions, without_position, without_stress
from steps_py.explain.value_sets import branches, mask_of, members


def find_roots(tree: DecisionTree, phones: Iterable[int]) -> dict[int, int]:
    """Return, in the tree's order, the phone mask of each node at which the search for a root ends.

    Above the roots, a question names only phones that reach it. Growth asks questions from a list that
    was made for all phones.
    """
    masks_of_roots = {}
    pending = [(0, mask_of(phones))]
    while pending:
        index, mask = pending.pop()
        node = tree.nodes[index]
        if (
            isinstance(node, Leaf)
            or node.key != tree.central_position
            or (isinstance(node, Split) and mask_of(node.values) & ~mask)
        ):
            masks_of_roots[index] = mask
        else:
            pending += reversed([(child, mask & values) for child, values in branches(node)])
    return masks_of_roots


def find_base_names(root_masks: Iterable[int], names: PhoneNames) -> dict[int, str]:
    """Return each phone's name without its word position, and without its digits if those are a stress.

    Digits are a stress or a tone only where a root is made of such variants of one name, as AA0, AA1 and
    AA2. In SAMPA they are letters: E and E6 have a root each.
    """
    base_names = {}
    all_bare_names = set(strip_positions(names.names.values()))
    for phones in map(members, root_masks):
        bare_names = strip_positions(names[phone] for phone in phones)
        stems = set(map(without_stress, bare_names))
        stem = stems.pop() if len(bare_names) > 1 and len(stems) == 1 else ""
        names_another_root = stem in all_bare_names and stem not in bare_names
        is_stress_group = any(map(str.isalpha, stem)) and not names_another_root
        for phone in phones:
            base_names[phone] = stem if is_stress_group else without_position(names[phone]) or names[phone]
    return base_names
