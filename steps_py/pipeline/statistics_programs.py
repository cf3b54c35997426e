"""acc-tree-stats and sum-tree-stats, from file to file."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from steps_py.core.arrays import Ints
from steps_py.core.errors import StatetieError
from steps_py.core.files import fingerprint
from steps_py.core.phones import shortened
from steps_py.core.progress import progress
from steps_py.core.settings import Settings
from steps_py.kaldi.alignments import read_alignment, read_posterior
from steps_py.kaldi.matrices import read_matrix
from steps_py.kaldi.phone_lists import read_phone_map
from steps_py.kaldi.streams import Name, describe, plain_file
from steps_py.kaldi.tables import parse_specifier, read_table
from steps_py.kaldi.transitions import read_transition_model
from steps_py.pipeline.overwrite import check_statistics_output
from steps_py.stats.accumulate import Accumulator, utterance_maker
from steps_py.stats.contexts import Labeller
from steps_py.stats.keeping import Keeping, keeping_for
from steps_py.stats.memory_estimate import check_memory_limit, count_cells, get_cell_bytes
from steps_py.stats.speakers import HOW_TO_NAME_SPEAKERS, Roster, find_data_files, find_speakers
from steps_py.stats.storage import get_speaker_sum_bytes, speaker_file, sum_stats, write_stats
from steps_py.stats.usage import NO_ALIGNMENT, Unusable, Usage
from steps_py.stats.usage_file import read_usage, write_usage

log = logging.getLogger(__name__)

_MIN_SPEAKERS_TO_EXTRAPOLATE = 10


def acc_tree_stats(
    model: Name,
    features: str,
    alignments: str,
    out: Name,
    settings: Settings,
    *,
    context_independent: Collection[int] = (),
    phone_map: Name = "",
    posteriors: str = "",
    utt2spk: str = "",
    count_speakers: bool = False,
    binary: bool = True,
) -> Usage:
    """Accumulate statistics, softly if `posteriors` are given, and by speaker if the settings need it.

    With `count_speakers`, each speaker's frames are counted under any settings, if all can be found.
    """
    if settings.posteriors and not posteriors:
        raise StatetieError("the settings say posteriors: true, so name them with --posteriors=ark:FILE")
    parse_specifier(features)
    check_statistics_output(out)
    if settings.needs_speakers:
        speaker_file(out)
    roster = _find_roster(features, utt2spk, settings)
    copies = roster.find_copies(roster.as_written) if roster else set()
    keeping, speaker_of = Keeping(), dict[str, str]()
    if roster and plain_file(out) and (settings.needs_speakers or count_speakers):
        speaker_of = roster.labels(list(roster.as_written), settings)
        keeping = keeping_for(settings, *roster.size)
    labeller = Labeller(
        read_transition_model(model),
        settings.context_width,
        settings.central_position,
        context_independent,
        read_phone_map(phone_map) if phone_map else None,
    )
    hard = dict(read_table(alignments, read_alignment))
    soft = dict(read_table(posteriors, read_posterior)) if posteriors else {}
    make = utterance_maker(labeller, hard, features, alignments)
    accumulator, usage = Accumulator(settings, keeping, bool(copies)), Usage()
    with progress("Accumulating", "utterances", len(hard)) as advance:
        for utterance, matrix in read_table(features, read_matrix):
            usage.frame_counts[utterance] = len(matrix)
            with usage.trying(utterance):
                if utterance not in hard:
                    raise Unusable(NO_ALIGNMENT)
                if posteriors and utterance not in soft:
                    raise Unusable("no posterior")
                if settings.needs_speakers and utterance not in speaker_of:
                    raise StatetieError(f"utt2spk lacks {utterance}; {HOW_TO_NAME_SPEAKERS}")
                made = make(utterance, matrix, soft.get(utterance))
                if roster and keeping.sums and not usage.used:
                    cell_count = _estimate_cell_count(labeller, hard, roster, speaker_of, copies)
                    check_memory_limit(cell_count * get_cell_bytes(matrix.shape[1]), settings.max_memory)
                accumulator.add(made, speaker_of.get(utterance, ""), utterance in copies)
            advance(1)
    usage.require(f"{features} with {alignments}")
    stats = accumulator.total()
    assert stats
    if stats.speakers and not all(utterance in speaker_of for utterance in usage.used):
        stats = replace(
            stats, speakers=None, originals=stats.originals and replace(stats.originals, speakers=None)
        )
    usage.inputs = {f"DATA/{name}": fingerprint(path) for name, path in find_data_files(features).items()}
    write_stats(out, stats, binary)
    write_usage(out, usage)
    log.log(logging.WARNING if usage.lost else logging.INFO, "Utterances: %s", usage.describe())
    log.info("Wrote %d contexts and states, of dimension %d", len(stats.contexts), stats.dimension)
    return usage


def _find_roster(features: str, utt2spk: str, settings: Settings) -> Roster | None:
    """Return None if the speakers cannot be found, and the settings do not need them."""
    try:
        roster = Roster(parse_specifier(utt2spk).name) if utt2spk else find_speakers(features)
        roster.check(settings)
    except StatetieError:
        if settings.needs_speakers:
            raise
        return None
    return roster


def _estimate_cell_count(
    labeller: Labeller,
    alignments: Mapping[str, Ints],
    roster: Roster,
    speaker_of: Mapping[str, str],
    copies: Collection[str],
) -> float:
    """Count this job's sums by speaker, and extrapolate to all jobs if it has enough speakers for that."""
    originals = {utterance: label for utterance, label in speaker_of.items() if utterance not in copies}
    cell_count = count_cells(labeller, [alignments], originals)
    utterances = alignments.keys() & originals
    speaker_count = len({roster.speaker(utterance) for utterance in utterances})
    if speaker_count < _MIN_SPEAKERS_TO_EXTRAPOLATE:
        return cell_count
    total_speakers, _ = roster.size
    return cell_count * min(total_speakers / speaker_count, len(originals) / len(utterances))


def sum_tree_stats(
    out: Name,
    inputs: Sequence[Name],
    *,
    speakers: bool | None = False,
    binary: bool = True,
    max_lost: float = 1.0,
    max_memory: float | None = None,
) -> None:
    """Add statistics files and, if `speakers`, their side files; with None, only if all have one.

    Refuses if together they have lost more than the share `max_lost` of their utterances, or if
    their sums by speaker exceed `max_memory`.
    """
    check_statistics_output(out, inputs)
    known = [usage for name in inputs if (usage := read_usage(name))]
    usage = None
    if len(known) == len(inputs):
        usage = Usage()
        for part in known:
            usage.extend(part)
        usage = usage.settled()
        usage.inputs = known[0].inputs if all(part.inputs == known[0].inputs for part in known) else {}
        usage.require(shortened([describe(name) for name in inputs], 3), max_lost)
        log.log(logging.WARNING if usage.lost else logging.INFO, "Utterances: %s", usage.describe())
    if speakers:
        check_memory_limit(sum(map(get_speaker_sum_bytes, inputs)), max_memory)
    stats = sum_stats(inputs, speakers)
    write_stats(out, stats, binary)
    write_usage(out, usage)
    log.info("Wrote %d contexts and states, from %d files", len(stats.contexts), len(inputs))
