"""Regression classes within one language: pdf2class.txt, and Kaldi's regression tree from it."""

import logging
import re
from pathlib import Path

import numpy as np

from steps_py.core.arrays import Floats, sum_rows
from steps_py.core.decision_tree import DecisionTree
from steps_py.core.errors import StatetieError
from steps_py.core.files import check_version, fingerprint, write_text
from steps_py.core.limits import MAX_CLASSES
from steps_py.core.phones import PhoneNames
from steps_py.core.statistics import DEFAULT_VARIANCE_FLOOR, StateStats
from steps_py.kaldi.gmm import GmmModel, read_gmm_model
from steps_py.kaldi.matrices import read_vector
from steps_py.kaldi.phone_lists import find_display_names
from steps_py.kaldi.reader import open_object
from steps_py.kaldi.regression import encode_regression_tree
from steps_py.kaldi.streams import Name, describe, open_output, text_lines
from steps_py.kaldi.transitions import TransitionModel
from steps_py.kaldi.trees import read_tree
from steps_py.mapping.classes import Hierarchy, NestedClasses, cluster_pdfs, released
from steps_py.pipeline.overwrite import REGRESSION_TREE, check_outputs
from steps_py.tree.tying import Tying

log = logging.getLogger(__name__)

PDF2CLASS = "pdf2class.txt"
FORMAT_VERSION = 1


def write_pdf_classes(folder: Path, tying: Tying, stats: StateStats, tree_sha256: str) -> None:
    moments = sum_rows(tying.tree.num_pdfs, tying.pdf_of_record, stats.moments)
    split_from, class_of_pdf = cluster_pdfs(moments, stats.variance_floor, MAX_CLASSES)
    write_text(
        folder / PDF2CLASS,
        f"# statetie regression classes, format_version {FORMAT_VERSION}, tree_sha256 {tree_sha256}\n"
        f"# split_from {' '.join(map(str, split_from))}\n"
        + "".join(f"{pdf} {number}\n" for pdf, number in enumerate(class_of_pdf.tolist())),
    )


def _read_pdf_classes(path: Path, tree_file: Path, pdfs: int) -> NestedClasses:
    lines = [(place, " ".join(line.split())) for place, line in text_lines(path)]
    head = re.fullmatch(
        r"#.* format_version ([0-9]{1,9}), tree_sha256 (\w+)\n# split_from((?: [0-9]{1,9})+)",
        "\n".join(line for _, line in lines[:2]),
    )
    if not head:
        raise StatetieError(f"{path}: its first two lines are not those that statetie writes")
    check_version(path, int(head[1]), FORMAT_VERSION)
    if head[2] != fingerprint(tree_file):
        raise StatetieError(f"{path} is stale: {tree_file} has been replaced since. Remove it")
    split_from = [int(word) for word in head[3].split()]
    if any(source >= max(number, 1) for number, source in enumerate(split_from)):
        raise StatetieError(f"{lines[1][0]}: each class must be split from an earlier one")
    classes = []
    for pdf, (place, line) in enumerate(lines[2:]):
        if not (row := re.fullmatch(rf"{pdf} ([0-9]{{1,9}})", line)) or int(row[1]) >= len(split_from):
            raise StatetieError(f"{place}: expected pdf {pdf} and a class below {len(split_from)}")
        classes.append(int(row[1]))
    if len(classes) != pdfs:
        raise StatetieError(f"{path} has {len(classes)} pdfs, but {tree_file} has {pdfs}")
    return NestedClasses(split_from, np.array(classes))


def _classes_of_model(model: GmmModel, occupancy_file: Path) -> NestedClasses:
    occupancy: Floats = np.ones(len(model.sizes))
    if occupancy_file.exists():
        with open_object(occupancy_file) as reader:
            occupancy = read_vector(reader)
            if len(occupancy) != len(model.sizes) or not np.isfinite(occupancy).all():
                raise reader.error(f"expected the occupancies of {len(model.sizes)} pdfs")
    else:
        log.warning(
            "%s is missing, so all pdfs get equal occupancies, as in gmm-make-regtree", occupancy_file
        )
    return cluster_pdfs(model.moments() * occupancy[:, None], DEFAULT_VARIANCE_FLOOR, MAX_CLASSES)


def check_trained_on(
    model: GmmModel | TransitionModel, tree: DecisionTree, names: PhoneNames, place: str
) -> None:
    """`place` names the model and the tree."""
    transitions = model.transitions if isinstance(model, GmmModel) else model
    pdfs = len(model.sizes) if isinstance(model, GmmModel) else int(model.pdf.max()) + 1
    if pdfs != tree.num_pdfs:
        raise StatetieError(f"{place}: the model has {pdfs} pdfs, but the tree {tree.num_pdfs}")
    states = transitions.states()
    if strays := np.unique(states[~tree.allows(states), 0]).tolist():
        raise StatetieError(
            f"{place}: the model was trained on another tree, which gives these phones other pdfs: "
            f"{names.listing(strays)}"
        )


def write_regression_tree(
    out: Name, classes: Hierarchy, model: GmmModel, by_gaussian: bool = False, min_gaussians: int = 1
) -> int:
    """Returns the number of base classes."""
    tree = classes.merge_small_classes(model.sizes, min_gaussians).regression_tree()
    if by_gaussian:
        tree = released(tree, model.sizes, model.gaussian_moments(), DEFAULT_VARIANCE_FLOOR, min_gaussians)
    with open_output(out) as stream:
        stream.write(encode_regression_tree(tree, model.sizes))
    return int(tree.class_of_member.max()) + 1


def regtree(
    folder: str | Path,
    model: Name,
    out: Name,
    classes: int,
    *,
    by_gaussian: bool = False,
    min_gaussians: int = 1,
) -> int:
    """Write a Kaldi regression tree for a model trained on the tree in `folder`.

    Returns the number of base classes, which is below `classes` if there are too few pdfs, or if
    classes of fewer than `min_gaussians` were merged. Without our pdf2class.txt and its tree, the
    classes come from the model and the directory's final.occs, or equal occupancies.
    With `by_gaussian`, each Gaussian may leave its pdf's class for one that fits it better.
    """
    if not 1 <= classes <= MAX_CLASSES:
        raise StatetieError(f"the number of classes must be from 1 to {MAX_CLASSES}, not {classes}")
    if not Path(folder).is_dir():
        raise StatetieError(f"{folder} is not a directory; name that of the model")
    check_outputs([(out, REGRESSION_TREE)], [model])
    tree_file, class_file = Path(folder) / "tree", Path(folder) / PDF2CLASS
    mixtures = read_gmm_model(model)
    if tree_file.exists():
        location = f"{describe(model)} and {tree_file}"
        check_trained_on(mixtures, read_tree(tree_file), find_display_names(tree_file), location)
    if tree_file.exists() and class_file.exists():
        nested = _read_pdf_classes(class_file, tree_file, len(mixtures.sizes))
    else:
        nested = _classes_of_model(mixtures, Path(folder) / "final.occs")
    return write_regression_tree(out, nested.first(classes), mixtures, by_gaussian, min_gaussians)
