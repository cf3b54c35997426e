"""Statistics on disk: Kaldi's pooled treeacc, and beside it the same by speaker and without copies."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from steps_py.core.errors import NoDataError, StatetieError, located
from steps_py.core.files import check_version, fingerprint, reading_archive, remove_files, whole_file
from steps_py.core.phones import shortened
from steps_py.core.settings import NEED_SPEAKERS
from steps_py.core.statistics import ABSENT, SpeakerStats, StateStats
from steps_py.kaldi.streams import Name, describe, plain_file
from steps_py.kaldi.treeacc import read_treeacc, write_treeacc
from steps_py.stats.keeping import Keeping
from steps_py.stats.side_files import ORIGINALS, SPEAKERS, get_side_file
from steps_py.stats.sums import StatsSum, kept_in

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_ARRAYS, _FOLDS = ("names", "record", "speaker", "moments"), "fold_"


def speaker_file(treeacc: Name) -> Path:
    path = plain_file(treeacc)
    if not path:
        raise StatetieError(f"statistics by speaker need a plain file to lie beside, not {describe(treeacc)}")
    return get_side_file(path, SPEAKERS)


def write_stats(name: Name, stats: StateStats, binary: bool = True) -> str | None:
    """Write a treeacc, and write or remove its side files. If any is written, returns the treeacc's hash."""
    if stats.speakers:
        speaker_file(name)
    write_treeacc(name, stats, binary)
    path = plain_file(name)
    if not path or not path.is_file():
        if stats.originals:
            log.warning("%s is not a regular file, so it cannot record the copies of utt2uniq", name)
        return None
    arrays_of_side_file = {SPEAKERS: _collect_speaker_arrays(stats), ORIGINALS: {}}
    if originals := stats.originals:
        pooled = {"contexts": originals.contexts, "pooled_moments": originals.moments}
        arrays_of_side_file[ORIGINALS] = pooled | _collect_speaker_arrays(originals)
    sha256 = fingerprint(path) if any(arrays_of_side_file.values()) else None
    for suffix, arrays in arrays_of_side_file.items():
        if sha256 and arrays:
            with whole_file(get_side_file(path, suffix)) as stream:
                np.savez(stream, format_version=FORMAT_VERSION, treeacc_sha256=sha256, **arrays)
        else:  # the same frames under other speakers or copies would pass the fingerprint
            remove_files(get_side_file(path, suffix))
    return sha256


def _collect_speaker_arrays(stats: StateStats) -> dict[str, Any]:
    if not stats.speakers:
        return {}
    arrays = _arrays(stats.speakers.with_batches_apart(), "")
    return arrays | (_arrays(stats.folds, _FOLDS) if stats.folds else {})


def _arrays(cells: SpeakerStats, prefix: str) -> dict[str, Any]:
    columns = np.array(cells.names, str), cells.record.astype(np.int32), cells.speaker.astype(np.int32)
    return {prefix + name: array for name, array in zip(_ARRAYS, (*columns, cells.moments), strict=True)}


def read_stats(name: Name, speakers: bool | None = False) -> StateStats:
    """Read a treeacc and, if `speakers`, its file by speaker, which must be there and belong to it.

    With None, that file is read only if it does. The part without copies is always read if it is there.
    """
    return _read_stats(name, speakers, reads_originals=True)


def _read_stats(name: Name, speakers: bool | None, reads_originals: bool) -> StateStats:
    stats, path = read_treeacc(name), plain_file(name)
    if not len(stats.contexts):
        return stats
    if speakers and not speaker_file(name).exists():
        raise StatetieError(
            f"{speaker_file(name)} is missing: {NEED_SPEAKERS} need statistics by speaker, "
            "so accumulate and sum them with statetie, under the same settings"
        )
    if not path:
        return stats
    speakers_path, originals_path = (get_side_file(path, suffix) for suffix in (SPEAKERS, ORIGINALS))
    reads_speakers = speakers is not False and speakers_path.exists()
    reads_originals &= originals_path.exists()
    if not reads_speakers and not reads_originals:
        return stats
    sha256 = fingerprint(path)
    if reads_speakers:
        stats = _read_side_file(speakers_path, sha256, stats) or stats
        if speakers and not stats.speakers:
            raise StatetieError(f"{speakers_path} is stale: {path} has changed since. Accumulate again")
    if reads_originals:
        stats = replace(stats, originals=_read_side_file(originals_path, sha256, stats))
    return stats


def get_speaker_sum_bytes(treeacc: Name) -> int:
    """Return the size of the sums by speaker in the side files of `treeacc`, without loading them."""
    byte_count = 0
    if path := plain_file(treeacc):
        for side_file in filter(Path.exists, (get_side_file(path, SPEAKERS), get_side_file(path, ORIGINALS))):
            with (
                reading_archive(side_file, "accumulate again") as stream,
                np.lib.npyio.NpzFile(stream) as arrays,
            ):
                if "moments" in arrays and _FOLDS + "names" not in arrays:
                    assert arrays.zip
                    byte_count = max(byte_count, arrays.zip.getinfo("moments.npy").file_size)
    return byte_count


def sum_stats(names: Sequence[Name], speakers: bool | None = False) -> StateStats:
    """The sum of several files, added in this order. With None, by speaker only if all of them are."""
    paths = filter(None, map(plain_file, names))
    if not any(get_side_file(path, ORIGINALS).exists() for path in paths):
        return _sum(names, speakers, read_stats)

    def read_all_copies(name: Name, speakers: bool | None) -> StateStats:
        return _read_stats(name, speakers, reads_originals=False).without_speaker_sums()

    def read_originals(name: Name, speakers: bool | None) -> StateStats:
        stats = read_stats(name, speakers)
        return stats.originals or stats

    if not all(path and path.is_file() for path in map(plain_file, names)):
        raise StatetieError("statistics with copies by utt2uniq are read twice, so none can come from a pipe")
    total = _sum(names, speakers, read_all_copies)
    try:
        originals = _sum(names, speakers, read_originals).pad_context(total.context_width)
    except NoDataError:
        originals = StateStats(total.contexts[:0], total.moments[:0], total.variance_floor)
    return replace(total, originals=originals)


def _sum(
    names: Sequence[Name],
    speakers: bool | None,
    read: Callable[[Name, bool | None], StateStats],
    keeping: Keeping | None = None,
) -> StateStats:
    total = None
    for name in names:
        stats = read(name, speakers)
        if not len(stats.contexts):
            continue
        if speakers is None and total and total.keeping.counts != bool(stats.speakers):
            return _sum(names, False, read)
        if total and total.keeping.sums and stats.folds:  # jobs that saw only their own speakers may differ
            return _sum(names, speakers, read, kept_in(stats))
        with located(describe(name)):
            if total and stats.context_width > total.context_width:
                total = _widen_context(total, stats.context_width)
            total = total or StatsSum.like(stats, keeping)
            total.add(stats.pad_context(total.context_width))
        del stats  # before the next is read
    if not total:
        raise NoDataError(f"no statistics in {shortened([describe(name) for name in names])}")
    return total.total()


def _widen_context(total: StatsSum, context_width: int) -> StatsSum:
    """Return a sum of that width, if only context-independent phones have been added so far."""
    stats = total.total().pad_context(context_width)
    widened = StatsSum.like(stats)
    widened.add(stats)
    return widened


def _read_side_file(path: Path, treeacc_sha256: str, stats: StateStats) -> StateStats | None:
    """Return `stats` by speaker, or their originals, as `path` has them. None if the file is stale."""
    with reading_archive(path, "accumulate again") as stream, np.lib.npyio.NpzFile(stream) as arrays:
        check_version(path, int(arrays["format_version"]), FORMAT_VERSION)
        if str(arrays["treeacc_sha256"]) != treeacc_sha256:
            return None
        if path.suffix == ORIGINALS:
            originals = _load_originals(arrays, stats)
            if not stats.speakers or not len(originals.contexts):
                return originals
            stats = originals
        cells, folds = _cells(arrays, ""), _cells(arrays, _FOLDS) if _FOLDS + "names" in arrays else None
        if not _well_formed(cells, stats) or (
            folds and (folds.counts_only or not _well_formed(folds, stats))
        ):
            raise ValueError("the arrays by speaker do not match the pooled statistics")
    return replace(stats, speakers=cells.with_batches_joined(), folds=folds)


def _load_originals(arrays: Mapping[str, Any], stats: StateStats) -> StateStats:
    # A treeacc does not store trailing keys that no record has; see StateStats.pad_context.
    contexts, moments = arrays["contexts"][:, : stats.contexts.shape[1]], arrays["pooled_moments"]
    if not (
        contexts.dtype == np.int32
        and contexts.shape == (len(moments), stats.contexts.shape[1])
        and ((contexts >= ABSENT) & (contexts <= stats.contexts.max(axis=0))).all()
        and moments.dtype == float
        and moments.shape[1:] == stats.moments.shape[1:]
        and np.isfinite(moments.sum())
    ):
        raise ValueError("the arrays are not a part of the pooled statistics")
    return StateStats(contexts, moments, stats.variance_floor)


def _cells(arrays: Mapping[str, Any], prefix: str) -> SpeakerStats:
    names, record, speaker, moments = (arrays[prefix + name] for name in _ARRAYS)
    return SpeakerStats(tuple(names.tolist()), record.astype(int), speaker.astype(int), moments)


def _well_formed(cells: SpeakerStats, stats: StateStats) -> bool:
    return bool(
        np.allclose(np.bincount(cells.record, cells.moments[:, 0], len(stats.contexts)), stats.occupancy)
        and all(isinstance(name, str) for name in cells.names)
        and cells.speaker.shape == cells.record.shape
        and 0 <= cells.speaker.min() <= cells.speaker.max() < len(cells.names)
        and (cells.record[1:] >= cells.record[:-1]).all()
        and cells.moments.dtype == float
        and cells.moments.shape[1:] in ((1,), stats.moments.shape[1:])
        and np.isfinite(cells.moments.sum())
    )
