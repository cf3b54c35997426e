"""The step that `statetie run` and `build-tree` share: tie the states, and log what came of it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from steps_py.core.decision_tree import Leaf, Root
from steps_py.core.errors import StatetieError, located
from steps_py.core.phones import PhoneNames, shortened
from steps_py.core.settings import Settings
from steps_py.core.statistics import StateStats
from steps_py.kaldi.phone_lists import names_near
from steps_py.kaldi.questions import CompiledQuestions
from steps_py.kaldi.trees import read_tree
from steps_py.pipeline.summary import Summary, summarise
from steps_py.tree.build import Growth
from steps_py.tree.checks import check_statistics
from steps_py.tree.ready_made import adopt
from steps_py.tree.tying import Tying

log = logging.getLogger(__name__)


def tie_states(
    stats: StateStats,
    roots: Sequence[Root],
    questions: CompiledQuestions,
    class_counts: dict[int, int],
    settings: Settings,
    names: PhoneNames,
) -> tuple[Tying, Summary]:
    if settings.context_width > 1 and stats.is_context_independent:
        phones = np.unique(stats.values(settings.central_position)).tolist()
        log.warning(
            "only context-independent phones have data, so no question about a neighbor can be asked: %s",
            names.listing(phones),
        )
    growth = Growth(stats, roots, class_counts, settings, names=names)
    growth.grow(questions.sets, questions.refine_passes)
    tying = growth.tying(settings.max_leaves)
    return _reported(tying, stats, summarise(tying, stats, class_counts, settings, names, growth.refusals()))


def adopt_file(
    path: Path,
    stats: StateStats,
    roots: Sequence[Root],
    class_counts: dict[int, int],
    settings: Settings,
    names: PhoneNames,
) -> Tying:
    tree = read_tree(path)
    check_statistics(stats, roots, class_counts, settings, names)
    with located(f"the ready-made tree {path} does not fit"):
        theirs = names_near(path)
        if names.names and theirs.names and (differing := names.unlike(theirs)):
            raise StatetieError(f"the phones.txt beside it numbers these differently: {shortened(differing)}")
        return adopt(tree, stats, roots, class_counts, settings.central_position, names)


def take_ready_made(
    path: Path,
    stats: StateStats,
    roots: Sequence[Root],
    class_counts: dict[int, int],
    settings: Settings,
    names: PhoneNames,
) -> tuple[Tying, Summary]:
    tying = adopt_file(path, stats, roots, class_counts, settings, names)
    log.info("Taking the ready-made tree %s; no setting or flag for growing one applies", path)
    summary = summarise(tying, stats, class_counts, settings, names)
    leaves = sum(isinstance(node, Leaf) for node in tying.tree.nodes)
    return _reported(tying, stats, replace(summary, method="tree", leaves_before_merging=leaves, warnings=[]))


def _reported(tying: Tying, stats: StateStats, summary: Summary) -> tuple[Tying, Summary]:
    for line in summary.lines():
        log.info("%s", line)
    splittable = np.array([root.split for root in tying.roots])[tying.root_of_pdf[tying.pdf_of_record]]
    if frames := stats.occupancy[splittable].sum():
        # Kaldi's wording, which steps/info/gmm_dir_info.pl looks for.
        log.info(
            "Including just phones that were split, improvement is %g per frame over %.0f frames.",
            tying.gain_before_merging / frames,
            frames,
        )
    return tying, summary
