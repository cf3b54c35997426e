"""Regression trees, and the sets of fMLLR or MLLR transforms that Kaldi estimates with them."""

import io
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Floats, Ints, spans
from steps_py.core.errors import StatetieError
from steps_py.kaldi.matrices import read_matrix
from steps_py.kaldi.reader import BINARY_HEADER, Reader
from steps_py.kaldi.streams import open_output
from steps_py.kaldi.writer import Writer


class RegressionTree(NamedTuple):
    """The base classes are the first nodes. Parents follow their children, and the root is its own."""

    parents: list[int]
    class_of_member: Ints
    """Of each pdf, or of each Gaussian."""


class ClassTransforms(NamedTuple):
    """One speaker's matrices, each D by D + 1, and which of them each base class takes."""

    kind: str
    matrices: list[Floats]
    matrix_of_class: list[int]


def encode_regression_tree(tree: RegressionTree, gaussians_of_pdf: Ints) -> bytes:
    """The binary file, which fits only a model with these mixture sizes."""
    stream = io.BytesIO()
    stream.write(BINARY_HEADER)
    writer = Writer(stream, binary=True)
    writer.token("<REGTREE> <NUMNODES>")
    writer.integer(len(tree.parents))
    writer.token("<PARENTS>")
    writer.integers(tuple(tree.parents))
    writer.token("</PARENTS> <BASECLASSES> <NUMBASECLASSES>")
    sizes, members = gaussians_of_pdf, tree.class_of_member
    every_pair = np.column_stack(
        [np.repeat(np.arange(len(sizes)), sizes), spans(np.zeros_like(sizes), sizes)]
    )
    class_of_gaussian = members if len(members) == len(every_pair) else np.repeat(members, sizes)
    classes = int(members.max()) + 1
    writer.integer(classes)
    for number in range(classes):
        pairs = every_pair[class_of_gaussian == number]
        writer.token("<CLASS>")
        for value in (number, len(pairs), *pairs.ravel().tolist()):
            writer.integer(value)
        writer.token("</CLASS>")
    writer.token("</BASECLASSES>")
    return stream.getvalue()


def read_class_transforms(reader: Reader) -> ClassTransforms:
    kind = reader.token()
    if kind not in ("<FMLLRXFORM>", "<MLLRXFORM>"):
        raise reader.error("expected the transforms of gmm-est-regtree-fmllr or gmm-est-regtree-mllr")
    reader.expect("<NUMXFORMS>")
    count = reader.integer("the number of transforms", 1)
    reader.expect("<DIMENSION>")
    dimension = reader.integer("the dimension", 1)
    matrices = []
    for _ in range(count):
        reader.expect("<XFORM>")
        matrices.append(read_matrix(reader))
        if matrices[-1].shape != (dimension, dimension + 1) or not np.isfinite(matrices[-1]).all():
            raise reader.error(f"expected a finite matrix of {dimension} by {dimension + 1}")
    reader.expect("<BCLASS2XFORMS>")
    choices = reader.integers()
    if not all(-1 <= choice < count for choice in choices):
        raise reader.error(f"a class takes none of the {count} transforms")
    reader.expect(kind.replace("<", "</"))
    return ClassTransforms(kind[1:-1], matrices, choices)


def write_class_transforms(specifier: str, entries: Iterable[tuple[str, ClassTransforms]]) -> None:
    head, colon, name = specifier.partition(":")
    options = head.split(",")
    if not colon or set(options) - {"b", "t", "f", "nf"} != {"ark"}:
        raise StatetieError(f"{specifier!r} does not name an archive to write; use ark:FILE or ark,t:FILE")
    with open_output(name) as stream:
        writer = Writer(stream, binary="t" not in options)
        for key, (kind, matrices, choices) in entries:
            writer.token(key)
            stream.write(BINARY_HEADER * writer.binary)
            writer.token(f"<{kind}> <NUMXFORMS>")
            writer.integer(len(matrices))
            writer.token("<DIMENSION>")
            writer.integer(len(matrices[0]))
            for matrix in matrices:
                writer.token("<XFORM>")
                writer.matrix(matrix)
            writer.token("<BCLASS2XFORMS>")
            writer.integers(tuple(choices))
            writer.token(f"</{kind}>")
            writer.newline()
