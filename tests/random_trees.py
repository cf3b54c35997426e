"""Trees of every shape that Kaldi's format allows, and the obvious way to walk them."""

import itertools

import numpy as np

from steps_py import api

PHONES, CLASSES = range(1, 6), range(3)


def random_tree(seed, width=3, centre=1, holes=False):
    rng, nodes = np.random.default_rng(seed), []

    def add(depth, parent_is_table=False):
        if holes and parent_is_table and rng.random() < 0.2:
            return -1
        index, key = len(nodes), int(rng.integers(-1, width))
        values = CLASSES if key < 0 else range(PHONES.stop)
        if depth > 1 and rng.random() < depth / 5:
            nodes.append(api.Leaf(int(rng.integers(12))))
        elif rng.random() < 0.25:
            nodes.append(api.Table(key, []))
            nodes[index].children.extend(add(depth + 2, True) for _ in values)
        else:
            nodes.append(
                api.Split(key, tuple(v for v in values[: 2 if key < 0 else None] if rng.random() < 0.5), [])
            )
            nodes[index].children.extend(add(depth + 1) for _ in "yn")
        return index

    add(0)
    return api.DecisionTree(width, centre, nodes)


def walk(tree, context):
    """The pdf, or -1."""
    index = 0
    while index >= 0 and not isinstance(node := tree.nodes[index], api.Leaf):
        value = context[node.key + 1]
        index = node.children[value if isinstance(node, api.Table) else value not in node.values]
    return node.pdf if index >= 0 else -1


def every_context(width=3, centre=1):
    places = [PHONES if place == centre else range(PHONES.stop) for place in range(width)]
    return list(itertools.product(CLASSES, *places))
