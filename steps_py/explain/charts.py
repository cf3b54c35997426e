"""The report's charts, as SVG. They hold numbers and our own words, never a phone's name."""

import heapq
import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from steps_py.core.arrays import Floats
from steps_py.core.decision_tree import HOLE, DecisionTree, Leaf

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def best_first(tree: DecisionTree, gains: Floats, tops: Sequence[int]) -> tuple[list[int], list[float]]:
    """The number of leaves and the total gain, as the splits beneath `tops` are made, the best first."""
    sizes, totals = [len(tops)], [0.0]
    waiting = sorted((-gains[index], index) for index in tops)
    while waiting:
        _, index = heapq.heappop(waiting)
        if not isinstance(node := tree.nodes[index], Leaf):
            children = [child for child in node.children if child != HOLE]
            sizes.append(sizes[-1] + len(children) - 1)
            totals.append(totals[-1] + float(gains[index]))
            for child in children:
                heapq.heappush(waiting, (-gains[child], child))
    return sizes, totals


def size_curve(sizes: Sequence[int], gains: Sequence[float], merged: tuple[int, float]) -> str:
    axes = _axes("Leaves", "Training gain per frame")
    axes.plot(sizes, gains, label="best split first")
    axes.plot(*merged, "o", label="the tree's pdfs")
    axes.legend(loc="lower right")
    return _svg(axes)


def occupancy_chart(frames: Sequence[float]) -> str:
    axes, counts = _axes("Frames of a pdf", "Pdfs"), np.maximum(frames, 1)
    axes.hist(counts, np.geomspace(counts.min() / 1.1, counts.max() * 1.1, 40).tolist())
    axes.set_xscale("log")
    return _svg(axes)


def coverage_chart(speakers: Sequence[int], everyone: int) -> str:
    axes = _axes("Speakers in a pdf", "Pdfs")
    axes.hist(speakers, np.arange(-0.5, everyone + 1 + everyone // 50, 1 + everyone // 50).tolist())
    axes.locator_params(integer=True)
    return _svg(axes)


def _axes(across: str, up: str) -> "Axes":
    from matplotlib.figure import Figure

    axes = Figure((4.6, 3.1), layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _svg(axes: "Axes") -> str:
    from matplotlib import rc_context

    stream, figure = io.StringIO(), axes.get_figure(root=True)
    assert figure
    with rc_context({"svg.hashsalt": axes.get_xlabel()}):  # or the ids are random
        figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return stream.getvalue()[stream.getvalue().index("<svg") :]
