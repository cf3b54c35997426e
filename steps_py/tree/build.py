"""From statistics, roots and questions to a tree: grow, merge, number."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from steps_py.core.arrays import Ints, ranks, sorted_stably
from steps_py.core.decision_tree import DecisionTree, Questions, Root
from steps_py.core.phones import PhoneNames
from steps_py.core.progress import progress
from steps_py.core.settings import Settings
from steps_py.core.statistics import PDF_CLASS, StateStats
from steps_py.tree.branches import Branch, leaves_of, settle
from steps_py.tree.checks import check_questions, check_speakers, check_statistics
from steps_py.tree.criteria import Criterion, criterion_for, excludes_copies
from steps_py.tree.growth import grow
from steps_py.tree.merging import Merger
from steps_py.tree.panel import Panel
from steps_py.tree.refusals import Refusals, refusals
from steps_py.tree.search import Search, Stop
from steps_py.tree.stub import stub_tree
from steps_py.tree.tying import Tying, assemble, extend_to_copies


def build_tree(
    stats: StateStats,
    roots: Sequence[Root],
    questions: Questions,
    class_counts: Mapping[int, int],
    settings: Settings | None = None,
    *,
    criterion: Criterion | None = None,
    refine_passes: Mapping[int, int] | None = None,
    names: PhoneNames | None = None,
    stub: DecisionTree | None = None,
    language_of_speaker: Ints | None = None,
) -> Tying:
    """Tie the states of `stats`.

    `class_counts` gives each phone's number of pdf classes. A `criterion` replaces that of
    `settings.method`. `names` only serve error messages. A `stub` is a tree to grow beneath, with
    one of the `roots` for each of its pdfs. With `language_of_speaker`, the quorum holds within each
    language, and every split keeps them all.
    """
    settings = settings or Settings()
    growth = Growth(stats, roots, class_counts, settings, criterion, names, stub)
    growth.grow(questions, refine_passes, language_of_speaker)
    return growth.tying(settings.max_leaves)


class Growth:
    """One growth, from which the tree for any lower ceiling can be taken. See `build_tree`."""

    def __init__(
        self,
        stats: StateStats,
        roots: Sequence[Root],
        class_counts: Mapping[int, int],
        settings: Settings,
        criterion: Criterion | None = None,
        names: PhoneNames | None = None,
        stub: DecisionTree | None = None,
    ) -> None:
        self._criterion = criterion or criterion_for(settings)
        self._all_stats = stats = stats.pad_context(settings.context_width)
        check_statistics(stats, roots, class_counts, settings, names or PhoneNames())
        if excludes_copies(settings, self._criterion):
            stats = stats.without_copies()
        self._stats, self._settings = stats, settings
        check_speakers(stats, settings, self._criterion)
        self._stub, self._lines = (
            (stub, list(roots))
            if stub
            else stub_tree(roots, class_counts, settings.context_width, settings.central_position)
        )
        self._root_of_record = stub.pdfs(stats.contexts) if stub else _roots(self._stub, stats)
        self._panel = Panel(stats, settings, self._root_of_record, len(self._lines))
        self._tops = _tops(self._lines, self._root_of_record)
        self._free_searches: list[Search] = []
        self._merger: Merger | None = None
        self._natural: int | None = None

    def grow(
        self,
        questions: Questions,
        refine_passes: Mapping[int, int] | None = None,
        language_of_speaker: Ints | None = None,
    ) -> None:
        check_questions(questions, self._settings.context_width)
        searches = self._panel.searches(self._criterion, questions, refine_passes or {}, language_of_speaker)
        self._free_searches = [search.without_quorum() for search in searches]
        held = self._criterion.ceiling_stops_growth
        growing = [top for top in self._tops if len(top.records) and self._lines[top.root].split]
        with progress("Growing", "splits") as advance:
            room = self._room(self._settings.max_leaves if held else None)
            for top in grow(growing, searches, room, advance):
                self._tops[top.root] = top
        self._natural = None if held else len(leaves_of(self._tops))

    def _room(self, ceiling: int | None) -> float:
        return (ceiling or math.inf) - len(self._lines)

    def tying(self, ceiling: int | None) -> Tying:
        """Each call's ceiling must be no higher than the one before."""
        merges_down = self._settings.merge and not self._criterion.ceiling_stops_growth
        splits, leaves = settle(self._tops, self._room(None if merges_down else ceiling))
        pdf_of_leaf: Ints = np.arange(len(leaves))
        count_before_rounding = None
        if self._settings.merge and splits:
            merger, multiple = self._merger if merges_down else None, self._criterion.leaf_multiple
            least = ceiling or len(leaves)
            if not merger or least < merger.least_count:
                judges = self._panel.judges(self._criterion.for_merging(min(each.gain for each in splits)))
                least = 1 if merger else least  # more ceilings will follow
                merger = Merger(leaves, judges, self._stats.values(PDF_CLASS), least, multiple - 1)
                merger.merge(most_cost=0)
                self._merger, self._natural = merger, self._natural and merger.count
            merger.merge(least_count=ceiling or merger.count)
            merged_count = merger.count
            merger.merge(least_count=_rounded(merger.count, multiple, self._tops, self._root_of_record))
            count_before_rounding = merged_count if merger.count < merged_count else None
            pdf_of_leaf = merger.pdf_of_leaf()
        tying = assemble(self._stats, self._stub, self._lines, self._tops, leaves, pdf_of_leaf, self._natural)
        tying = replace(tying, leaves_before_rounding=count_before_rounding)
        return tying if self._stats is self._all_stats else extend_to_copies(tying, self._all_stats)

    def binds(self, ceiling: int) -> bool:
        """Whether that ceiling would change the last tree taken."""
        merged = None if self._criterion.ceiling_stops_growth else self._merger
        return max(ceiling, len(self._lines)) < (merged.count if merged else len(leaves_of(self._tops)))

    def refusals(self) -> Refusals | None:
        """What the speaker rule refused in the last tree taken."""
        stopped = [leaf for leaf in leaves_of(self._tops) if leaf.stop == Stop.SPEAKERS]
        return refusals(stopped, self._free_searches, self._panel.tally, self._root_of_record)


def _roots(stub: DecisionTree, stats: StateStats) -> Ints:
    """Our own stub asks only about the central phone and the pdf class, so few contexts need be led."""
    classes = int(stats.values(PDF_CLASS).max()) + 1
    states, state_of_record = ranks(stats.values(stub.central_position) * classes + stats.values(PDF_CLASS))
    contexts = np.column_stack([states % classes, *[states // classes] * stub.context_width])
    return stub.pdfs(contexts).take(state_of_record)


def _tops(lines: list[Root], root_of_record: Ints) -> list[Branch]:
    ends = np.cumsum(np.bincount(root_of_record, minlength=len(lines)))
    groups = np.split(sorted_stably(root_of_record)[1], ends[:-1])
    return [
        Branch(root, records, Stop.NOT_SPLIT if len(records) else Stop.NO_DATA)
        for root, records in enumerate(groups)
    ]


def _rounded(count: int, multiple: int, tops: list[Branch], root_of_record: Ints) -> int:
    """The leaf count after Kaldi's rounding, which overlooks roots without data at the end."""
    counted_roots = int(root_of_record.max()) + 1
    target = count // multiple * multiple
    return count if target < counted_roots else target + len(tops) - counted_roots
