"""Kaldi's tree files. Neither direction recurses, so a tree may have any depth."""

from pathlib import Path

from steps_py.core.decision_tree import HOLE, DecisionTree, Leaf, Node, Split, Table
from steps_py.core.limits import MAX_CONTEXT_WIDTH, MAX_PDF_ID, MAX_PHONE_ID
from steps_py.core.statistics import PDF_CLASS
from steps_py.kaldi.questions import read_value_set
from steps_py.kaldi.reader import Reader, open_object
from steps_py.kaldi.streams import Name, plain_file
from steps_py.kaldi.writer import create_object


def tree_folder(tree_file: Name) -> Path | None:
    """The folder whose tree this is, unless it goes by another name than `tree`."""
    path = plain_file(tree_file)
    return path.parent if path and path.name == "tree" else None


def read_tree(name: Name) -> DecisionTree:
    """Read a Kaldi tree of any shape, binary or text."""
    with open_object(name) as reader:
        reader.expect("ContextDependency")
        width = reader.integer("the context width", 1, MAX_CONTEXT_WIDTH)
        centre = reader.integer("the central position", 0, width - 1)
        if reader.expect("ToPdf", "ToLength") == "ToLength":
            _read_nodes(reader, width)
            reader.expect("ToPdf")
        nodes = _read_nodes(reader, width)
        if not nodes:
            raise reader.error("the tree is empty")
        reader.expect("EndContextDependency")
    return DecisionTree(width, centre, nodes)


def _read_nodes(reader: Reader, width: int) -> list[Node]:
    nodes: list[Node] = []
    unfinished: list[tuple[Split | Table, int]] = []  # each with its number of children
    while True:
        parent = unfinished[-1][0] if unfinished else None
        kind = reader.expect("CE", "SE", "TE", *(() if isinstance(parent, Split) else ("NULL",)))
        if parent:
            parent.children.append(HOLE if kind == "NULL" else len(nodes))
        if kind == "CE":
            nodes.append(Leaf(reader.integer("a pdf id", 0, MAX_PDF_ID)))
        elif kind != "NULL":
            key = reader.integer("a key", PDF_CLASS, width - 1)
            node: Split | Table
            if kind == "SE":
                node, size = Split(key, read_value_set(reader), []), 2
            else:
                node, size = Table(key, []), reader.integer("a table's size", 0, MAX_PHONE_ID + 1)
            reader.expect(_brackets(node)[0])
            nodes.append(node)
            unfinished.append((node, size))
        while unfinished and len(unfinished[-1][0].children) == unfinished[-1][1]:
            reader.expect(_brackets(unfinished.pop()[0])[1])
        if not unfinished:
            return nodes


def _brackets(node: Split | Table) -> str:
    return "{}" if isinstance(node, Split) else "()"


def write_tree(name: Name, tree: DecisionTree, binary: bool = True) -> None:
    """Write a tree that Kaldi's programs read."""
    with create_object(name, binary) as writer:
        writer.token("ContextDependency")
        writer.integer(tree.context_width)
        writer.integer(tree.central_position)
        writer.token("ToPdf")
        pending: list[int | str] = [0]  # nodes and closing brackets
        while pending:
            item = pending.pop()
            if isinstance(item, str):
                writer.token(item)
                writer.newline()
            elif item == HOLE:
                writer.token("NULL")
            elif isinstance(node := tree.nodes[item], Leaf):
                writer.token("CE")
                writer.integer(node.pdf)
            else:
                writer.token("SE" if isinstance(node, Split) else "TE")
                writer.integer(node.key)
                if isinstance(node, Split):
                    writer.integers(node.values)
                else:
                    writer.unsigned(len(node.children))
                writer.token(_brackets(node)[0])
                pending += [_brackets(node)[1], *reversed(node.children)]
        writer.token("EndContextDependency")
