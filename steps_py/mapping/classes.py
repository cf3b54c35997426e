"""Regression classes of pdfs, in a hierarchy that adaptation backs off along."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Bools, Floats, Ints, sum_rows
from steps_py.kaldi.regression import RegressionTree
from steps_py.tree.likelihood import gaussians, log_likelihood

_PASSES = 20


class Hierarchy(NamedTuple):
    """Node 0 is the top, and children come after their parents. A node with pdfs is a class."""

    parents: Sequence[int]
    node_of_pdf: Ints

    def merge_small_classes(self, gaussian_counts: Ints, min_gaussians: int) -> "Hierarchy":
        """Merge each class of fewer than `min_gaussians` into the smallest of its nearest relatives."""
        ancestors: list[set[int]] = []
        for node, parent in enumerate(self.parents):
            ancestors.append({node} | ancestors[parent] if node else {node})
        node_of_pdf = self.node_of_pdf.copy()
        while True:
            sizes = np.bincount(node_of_pdf, gaussian_counts)
            smallest, *others = sorted(np.unique(node_of_pdf).tolist(), key=sizes.__getitem__)
            if not others or sizes[smallest] >= min_gaussians:
                return self._replace(node_of_pdf=node_of_pdf)
            shared_depths = [len(ancestors[node] & ancestors[smallest]) for node in others]
            node_of_pdf[node_of_pdf == smallest] = others[int(np.argmax(shared_depths))]

    def regression_tree(self) -> RegressionTree:
        """Without the nodes that hold no pdf. Base classes are in the order of their nodes."""
        classes, class_of_pdf = np.unique(self.node_of_pdf, return_inverse=True)
        parents = list(range(len(classes)))
        beneath: list[list[int]] = [[] for _ in self.parents]
        for number, node in enumerate(classes.tolist()):
            beneath[node].append(number)
        for node in reversed(range(len(beneath))):
            if len(beneath[node]) > 1:
                for child in beneath[node]:
                    parents[child] = len(parents)
                beneath[node] = [len(parents)]
                parents.append(len(parents))
            if node:
                beneath[self.parents[node]] += beneath[node]
        return RegressionTree(parents, class_of_pdf)


class NestedClasses(NamedTuple):
    """Class k was split off class `split_from[k]`, so the first N classes are a coarser set."""

    split_from: Sequence[int]
    class_of_pdf: Ints

    def first(self, count: int) -> Hierarchy:
        parents, node_of_class = [0], [0]
        for number, source in enumerate(self.split_from[1:], 1):
            if number < count:
                parents += [node_of_class[source]] * 2
                node_of_class[source] = len(parents) - 2
                node_of_class.append(len(parents) - 1)
            else:
                node_of_class.append(node_of_class[source])
        return Hierarchy(parents, np.array(node_of_class)[self.class_of_pdf])


def cluster_pdfs(moments: Floats, variance_floor: float, most: int) -> NestedClasses:
    """Split in two the class that gains most by it, again and again. Pdfs without data stay in class 0."""
    class_of_pdf, split_from = np.zeros(len(moments), int), [0]
    waiting: list[tuple[float, int, Ints]] = []

    def consider(number: int) -> None:
        members = np.flatnonzero((class_of_pdf == number) & (moments[:, 0] > 0))
        if len(members) > 1:
            gain, leaving = _bisect(moments[members], variance_floor)
            if leaving.any():
                heapq.heappush(waiting, (-gain, number, members[leaving]))

    consider(0)
    while waiting and len(split_from) < most:
        _, source, leaving = heapq.heappop(waiting)
        class_of_pdf[leaving] = len(split_from)
        split_from.append(source)
        consider(source)
        consider(len(split_from) - 1)
    return NestedClasses(split_from, class_of_pdf)


def released(
    tree: RegressionTree, gaussians_of_pdf: Ints, moments: Floats, floor: float, min_gaussians: int = 1
) -> RegressionTree:
    """With each Gaussian, a row of `moments`, in the class that fits it best.

    A class that would fall below `min_gaussians` keeps all of its own.
    """
    before = np.repeat(tree.class_of_member, gaussians_of_pdf)
    classes = int(before.max()) + 1
    after = _best_fit(moments, sum_rows(classes, before, moments), floor)
    min_sizes = np.minimum(np.bincount(before), min_gaussians)
    while (is_too_small := np.bincount(after, minlength=classes) < min_sizes).any():
        after = np.where(is_too_small[before], before, after)
    return tree._replace(class_of_member=after)


def _best_fit(moments: Floats, groups: Floats, floor: float) -> Ints:
    """For each row of moments, the group under whose Gaussian it is likeliest."""
    means, variances = gaussians(groups)
    variances = np.maximum(variances, floor)
    constant = (means**2 / variances + np.log(variances)).sum(axis=1, keepdims=True)
    weights = np.concatenate([constant, -2 * means / variances, 1 / variances], axis=1)
    best: Ints = (moments @ weights.T).argmin(axis=1)
    return best


def _along_main_direction(points: Floats) -> Floats:
    """Up to a factor, by the smaller of the two eigenproblems that give it."""
    few = len(points) < points.shape[1]
    main: Floats = np.linalg.eigh(points @ points.T if few else points.T @ points)[1][:, -1]
    return main if few else points @ main


def _bisect(moments: Floats, floor: float) -> tuple[float, Bools]:
    """Cut across the means' main direction, then give each pdf to the side whose Gaussian fits it best."""
    whole = moments.sum(axis=0, keepdims=True)
    mean, variance = gaussians(whole)
    spread = (gaussians(moments)[0] - mean) * np.sqrt(moments[:, :1] / np.maximum(variance, floor))
    side = _along_main_direction(spread) > 0
    if side.all() or not side.any():
        return 0.0, np.zeros_like(side)
    for _ in range(_PASSES):
        better = _best_fit(moments, np.array([side, ~side]) @ moments, floor) == 0
        if (better == side).all() or better.all() or not better.any():
            break
        side = better
    scores = log_likelihood(np.vstack([np.array([side, ~side]) @ moments, whole]).T, floor)
    return float(scores[0] + scores[1] - scores[2]), side != side[0]
