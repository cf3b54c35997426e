"""The memory that sums by speaker need, counted from the alignments before any frame is summed."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np

from steps_py.core.arrays import Ints
from steps_py.core.errors import StatetieError
from steps_py.core.memory_limit import MemoryLimit, get_memory_limit
from steps_py.stats.contexts import HardLabels, Labeller
from steps_py.stats.keyed_rows import hash_keys
from steps_py.stats.usage import Unusable

_PEAK_PER_BYTE = 3  # sums are copied to sort, center or divide them
_BYTES_PER_GIGABYTE = 1e9


class MemoryLimitError(StatetieError):
    """Sums by speaker would not fit. Each command names its own `alternative` that needs none."""

    def __init__(self, cause: str, alternative: str) -> None:
        self.cause = cause
        super().__init__(
            f"{cause}. {alternative}. Or take fewer speakers (utils/subset_data_dir.sh --speakers), "
            "or raise max_memory"
        )


def count_cells(
    labeller: Labeller,
    alignment_tables: Iterable[Mapping[str, Ints]],
    speaker_of_utterance: Mapping[str, str],
) -> int:
    """Return how many pairs of a context and a speaker the keys of `speaker_of_utterance` have."""
    seen_hashes: dict[str, Ints] = {}
    for alignments in alignment_tables:
        labels = HardLabels(labeller, alignments)
        new_hashes: dict[str, list[Ints]] = {}
        for utterance in filter(speaker_of_utterance.__contains__, alignments):
            with suppress(Unusable, StatetieError):  # accumulation reports these
                context_hashes = hash_keys(labels[utterance].contexts.T)
                new_hashes.setdefault(speaker_of_utterance[utterance], []).append(context_hashes)
        for speaker, hashes in new_hashes.items():
            seen_hashes[speaker] = np.unique(np.concatenate([seen_hashes.get(speaker, hashes[0]), *hashes]))
    return sum(map(len, seen_hashes.values()))


def get_cell_bytes(dimension: int) -> int:
    return np.dtype(float).itemsize * (1 + 2 * dimension)


def check_memory_limit(byte_count: float, max_memory: float | None) -> None:
    """Raise `MemoryLimitError` if no tree can be grown here from sums by speaker of this size."""
    limit = MemoryLimit(max_memory * _BYTES_PER_GIGABYTE, "max_memory") if max_memory else get_memory_limit()
    if (peak_bytes := _PEAK_PER_BYTE * byte_count) > limit.byte_count:
        raise MemoryLimitError(
            f"keeping each speaker's sums would take about {peak_bytes / _BYTES_PER_GIGABYTE:.3g} GB, "
            f"and {limit.source} is {limit.byte_count / _BYTES_PER_GIGABYTE:.3g} GB",
            "They are kept for stc, centre_speakers, and cv on small corpora or with speaker_groups; mdl, "
            "with any quorum, needs far less",
        )
