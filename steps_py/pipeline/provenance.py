"""Verifies that statistics without a record in stages.json, such as a swapped stage's, fit a corpus."""

from collections.abc import Mapping

import numpy as np

from steps_py.core.statistics import StateStats
from steps_py.pipeline.corpus import Corpus
from steps_py.stats.usage import Usage

_RELATIVE_TOLERANCE = 1e-6  # text files keep seven digits


def find_changed_inputs(
    corpus: Corpus, fingerprints: Mapping[str, str], stats: StateStats, usage: Usage | None
) -> list[str]:
    """Return the inputs and settings of `corpus` from which `stats` cannot have been accumulated.

    The features are compared by their script files only, because a training script may transform them.
    """
    recorded = usage.inputs if usage else {}
    changed = [role for role in fingerprints if recorded.get(role, fingerprints[role]) != fingerprints[role]]
    if not changed and usage and set(usage.all()) != set(corpus.utterances):
        changed.append("DATA/feats.scp")
    if stats.speakers and not set(stats.speakers.names) <= set(corpus.speakers):
        changed.append("DATA/utt2spk")
    if not np.isclose(stats.variance_floor, corpus.settings.variance_floor, _RELATIVE_TOLERANCE, 0):
        changed.append("variance_floor")
    if not changed and not _has_aligned_occupancies(corpus, stats):
        changed.append("ALI_DIR/ali.*.gz")
    return changed


def _has_aligned_occupancies(corpus: Corpus, stats: StateStats) -> bool:
    """Return whether `stats` have the frames of the alignments, but for those that `max_lost` allows."""
    aligned = corpus.count_contexts()
    if not aligned:
        return False
    occupancy_of_context = dict(zip(map(tuple, aligned.contexts.tolist()), aligned.occupancy, strict=True))
    available = np.array([occupancy_of_context.get(tuple(row), 0) for row in stats.contexts.tolist()])
    if (stats.occupancy > available * (1 + _RELATIVE_TOLERANCE)).any():
        return False
    lost_fraction = 1 - stats.occupancy.sum() / aligned.occupancy.sum()
    return bool(lost_fraction <= corpus.settings.max_lost + _RELATIVE_TOLERANCE)
