"""The figures of one tree, and the rows of one growth's size curve."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from steps_py.core.decision_tree import DecisionTree, Questions
from steps_py.core.settings import Settings
from steps_py.core.statistics import StateStats
from steps_py.pipeline.lang import Lang
from steps_py.tree.build import Growth
from steps_py.tree.coverage import leaf_speakers
from steps_py.tree.likelihood import fitted_likelihoods
from steps_py.tree.tying import Tying


@dataclass(frozen=True)
class Row:
    """docs/choosing.md describes the columns."""

    name: str
    max_leaves: int | None
    leaves: int
    train_likelihood: float
    held_out_likelihood: float
    missing_a_speaker: float
    dominated_by_one: float
    seconds: float
    tree: DecisionTree = field(repr=False)


class Bench:
    """Measures trees on one training set and one held-out set."""

    def __init__(self, train: StateStats, held_out: StateStats, lang: Lang) -> None:
        self.train, self._held_out, self._lang = train, held_out, lang

    def row(self, name: str, ceiling: int | None, tying: Tying, started: float) -> Row:
        seconds = time.perf_counter() - started
        fit, held_out = fitted_likelihoods(tying.tree, self.train, self._held_out)
        spread = leaf_speakers(tying, self.train)
        missing, dominated = float(np.mean(spread.present < spread.in_root)), float(spread.dominated.mean())
        leaves = tying.tree.num_pdfs
        return Row(name, ceiling, leaves, fit, held_out, missing, dominated, seconds, tying.tree)

    def curve(
        self, name: str, settings: Settings, stats: StateStats, questions: Questions, ceilings: Sequence[int]
    ) -> Iterator[Row]:
        """The method's own size, then each ceiling that changes it. `stats` may have groups for speakers."""
        started, lang = time.perf_counter(), self._lang
        growth = Growth(stats, lang.roots, lang.class_counts, settings, names=lang.names)
        growth.grow(questions)
        tying = growth.tying(settings.max_leaves)
        yield self.row(name, settings.max_leaves, tying, started)
        for ceiling in sorted(set(ceilings), reverse=True):
            if growth.binds(ceiling):
                started = time.perf_counter()
                yield self.row(name, ceiling, growth.tying(ceiling), started)
