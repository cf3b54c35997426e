"""Which utterances of a data directory are copies of others, as speed perturbation makes them."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from steps_py.core.text import split_fields, split_key
from steps_py.kaldi.streams import text_lines

_UNCHANGED_SPEED = "sp1.0"


def find_copies(
    utterances: Iterable[str], uniq_of_utterance: Mapping[str, str], text_files: Iterable[Path]
) -> set[str]:
    """Return all but one of each group of `utterances` that share an utt2uniq id and a transcript.

    The id alone is not enough: Kaldi's subsegment_data_dir.sh and combine_short_segments.sh give one id
    to different pieces of speech.
    """
    if not uniq_of_utterance:
        return set()
    uniq_ids = {utterance: uniq_of_utterance.get(utterance, utterance) for utterance in utterances}
    transcripts: dict[str, str] = {}
    # A name that is a prefix and its id is a whole copy, so the usual case need not read any text.
    if not all(utterance.endswith(uniq_id) for utterance, uniq_id in uniq_ids.items()):
        for path in filter(Path.exists, text_files):
            transcripts.update(split_key(line) for _, line in text_lines(path))

    def rank_as_original(utterance: str) -> tuple[bool, bool, int, str]:
        return utterance != uniq_ids[utterance], _UNCHANGED_SPEED not in utterance, len(utterance), utterance

    originals: dict[tuple[str, ...], str] = {}
    for utterance in sorted(uniq_ids, key=rank_as_original):
        group = uniq_ids[utterance], *split_fields(transcripts.get(utterance, ""))
        originals.setdefault(group, utterance)
    return uniq_ids.keys() - originals.values()
