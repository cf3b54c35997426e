"""Refuses statistics, roots and questions that do not belong together."""

from collections.abc import Mapping, Sequence

import numpy as np

from steps_py.core.decision_tree import Questions, Root
from steps_py.core.errors import NoDataError, StatetieError
from steps_py.core.phones import PhoneNames
from steps_py.core.settings import NEED_SPEAKERS, Settings
from steps_py.core.statistics import PDF_CLASS, StateStats
from steps_py.tree.criteria import Criterion


def check_context(stats: StateStats, width: int, centre: int) -> None:
    if not stats.occupancy.sum() > 0:
        raise NoDataError("the statistics are empty")
    if not stats.variance_floor > 0:
        raise StatetieError("the statistics have a variance floor of 0, so one frame is infinitely likely")
    if stats.pad_context(width).context_width != width:
        raise StatetieError(f"the statistics have context width {stats.context_width}, not {width}")
    if not 0 <= centre < stats.context_width or stats.values(centre).min() <= 0:
        raise StatetieError(f"the statistics were not made with central position {centre}")


def check_statistics(
    stats: StateStats,
    roots: Sequence[Root],
    class_counts: Mapping[int, int],
    settings: Settings,
    names: PhoneNames,
) -> None:
    check_context(stats, settings.context_width, settings.central_position)
    phones = stats.values(settings.central_position)
    classes_seen = np.zeros(phones.max() + 1, np.int32)
    np.maximum.at(classes_seen, phones, stats.values(PDF_CLASS) + 1)
    seen = np.flatnonzero(classes_seen).tolist()
    if rootless := sorted(set(seen).difference(*(root.phones for root in roots))):
        raise StatetieError(f"these phones have statistics but no root: {names.listing(rootless)}")
    # As in Kaldi, a shared root takes any pdf class. Another has one leaf for each class of the topology.
    unfit = []
    for root in (root for root in roots if not root.shared):
        class_count = max(class_counts.get(phone, 0) for phone in root.phones)
        unfit += [phone for phone in root.phones if phone in seen and classes_seen[phone] > class_count]
    if unfit:
        raise StatetieError(
            "these phones have a not-shared root, and pdf classes that the topology lacks: "
            + names.listing(sorted(unfit))
        )


def check_questions(questions: Questions, context_width: int) -> None:
    if (width := max(questions, default=0) + 1) > context_width:
        raise StatetieError(f"the questions were compiled for context width {width}, not {context_width}")


def check_speakers(stats: StateStats, settings: Settings, criterion: Criterion) -> None:
    sums = criterion.by_speaker or settings.centre_speakers
    if (sums or settings.speaker_share) and not stats.speakers:
        raise StatetieError(f"{NEED_SPEAKERS} need statistics by speaker; accumulate them with that setting")
    if not sums or not stats.speakers or not stats.speakers.counts_only:
        return
    if stats.originals:
        raise NoDataError("stc, cv and centre_speakers use the originals of utt2uniq, and none is aligned")
    if not stats.folds:
        raise StatetieError(
            "stc, cv and centre_speakers need each speaker's sums, but the statistics hold only their "
            "frame counts; accumulate them again with that setting"
        )
    if criterion.folds != len(stats.folds.names) or settings.centre_speakers or settings.speaker_groups:
        raise StatetieError(
            f"the statistics hold the sums of {len(stats.folds.names)} folds, which serve only plain cv with "
            "that many; accumulate them again with these settings"
        )
