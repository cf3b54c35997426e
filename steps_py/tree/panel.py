"""Binds a criterion and the speaker rule to statistics, as the judges and searches of one growth."""

from collections.abc import Mapping
from dataclasses import replace

from steps_py.core.arrays import Ints
from steps_py.core.decision_tree import Questions
from steps_py.core.settings import Settings
from steps_py.core.statistics import PDF_CLASS, StateStats
from steps_py.tree.centring import centred
from steps_py.tree.criteria import Criterion
from steps_py.tree.cuts import Cuts
from steps_py.tree.folds import in_folds, units_for
from steps_py.tree.judge import Judge, Quorum, Tally
from steps_py.tree.search import Search


class Panel:
    def __init__(self, stats: StateStats, settings: Settings, root_of_record: Ints, roots: int) -> None:
        self._given, self._settings, self._roots = stats, settings, (root_of_record, roots)
        self.tally = Tally(self._prepared(stats))
        self._tallies = {0: self.tally}

    def _prepared(self, stats: StateStats) -> StateStats:
        return centred(stats, self._roots[0]) if self._settings.centre_speakers else stats

    def _tally(self, folds: int) -> Tally:
        if folds not in self._tallies:
            assert self._given.speakers
            units, stats = self._given.folds or units_for(self._given.speakers, folds), self.tally.stats
            if units is not self._given.speakers:
                stats = self._prepared(replace(self._given, speakers=units))
            self._tallies[folds] = Tally(in_folds(stats, folds))
        return self._tallies[folds]

    def judges(self, criterion: Criterion) -> list[Judge]:
        """The criterion's own and, if it has another, the one for pdf classes."""
        states = criterion.for_pdf_classes()
        both = [criterion] if states is criterion else [criterion, states]
        return [Judge(each, self._tally(each.folds), *self._roots) for each in both]

    def searches(
        self,
        criterion: Criterion,
        questions: Questions,
        refine_passes: Mapping[int, int],
        language_of_speaker: Ints | None,
    ) -> list[Search]:
        judges, share, quorum = self.judges(criterion), self._settings.speaker_share, None
        if share or language_of_speaker is not None:
            quorum = Quorum(share, self.tally, *self._roots, language_of_speaker)
        by_judge: dict[Judge, Questions] = {}
        for key, sets in sorted(questions.items()):
            by_judge.setdefault(judges[-1 if key == PDF_CLASS else 0], {})[key] = sets
        return [
            Search(Cuts(self._given, own), judge, self._settings.least_count, quorum, refine_passes)
            for judge, own in by_judge.items()
        ]
