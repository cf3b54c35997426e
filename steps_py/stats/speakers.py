"""Who the speakers are: utt2spk, copies of one recording, and groups that stand in for speakers."""

import logging
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from steps_py.core.errors import StatetieError
from steps_py.core.phones import shortened
from steps_py.core.settings import NEED_SPEAKERS, Settings
from steps_py.core.statistics import BATCH_MARK, StateStats
from steps_py.core.text import encode_text
from steps_py.kaldi.streams import Name, describe, plain_file
from steps_py.kaldi.tables import read_word_map
from steps_py.stats.copies import find_copies

log = logging.getLogger(__name__)

HOW_TO_NAME_SPEAKERS = "name a full one with `utt2spk: FILE` in the YAML, or with --utt2spk=ark:FILE"


class Roster:
    """The speaker of each utterance. Those who share a recording, by a utt2uniq beside, are one."""

    def __init__(self, *utt2spk: Name) -> None:
        self._source = " and ".join(map(describe, utt2spk))
        self.as_written: dict[str, str] = {}
        self._original: dict[str, str] = {}
        self._text_files: list[Path] = []
        for name in utt2spk:
            self.as_written |= read_word_map(name)
            if (path := plain_file(name)) and (copies := path.with_name("utt2uniq")).exists():
                self._original |= read_word_map(copies)
                self._text_files.append(path.with_name("text"))
        self._name = _joined(self.as_written, self._original)

    def speaker(self, utterance: str) -> str:
        return self._name[self.as_written[utterance]]

    def find_copies(self, utterances: Iterable[str]) -> set[str]:
        """Return those of the `utterances` that are copies of another among them."""
        return find_copies(utterances, self._original, self._text_files)

    def labels(self, utterances: Sequence[str], settings: Settings) -> dict[str, str]:
        """What to accumulate each under: its speaker and, if they are too few for the folds, a batch."""
        labels = {utterance: self.speaker(utterance) for utterance in utterances}
        speakers = len(set(labels.values()))
        if speakers < (written := len({self.as_written[utterance] for utterance in utterances})):
            log.info("By utt2uniq, the %d speakers of %s are %d", written, self._source, speakers)
        if batches := batches_needed(speakers, settings):
            for utterance in utterances:
                # By name alone, so that all jobs agree.
                batch = zlib.crc32(encode_text(self._original.get(utterance, utterance))) % batches
                labels[utterance] += f"{BATCH_MARK}{batch}"
        return labels

    @property
    def size(self) -> tuple[int, int]:
        """The number of speakers and of utterances."""
        return len(set(self._name.values())), len(self.as_written)

    def check(self, settings: Settings) -> None:
        check_speaker_rule(settings, len(set(self.as_written.values())), len(self.as_written), self._source)


def check_speaker_rule(settings: Settings, speakers: int, utterances: int, source: str) -> None:
    """Refuse one that would be a rule about utterances."""
    ruled = (settings.method == "stc" or settings.speaker_share) and not settings.speaker_groups
    if ruled and speakers == utterances > 1:
        raise StatetieError(
            f"{source} makes each of its {utterances:,} utterances its own speaker, so stc and quorum would "
            "refuse nearly every split. Name the real speakers in utt2spk or speaker_groups, or use mdl or "
            "cv without a quorum"
        )


def batches_needed(speakers: int, settings: Settings) -> int:
    return settings.folds if settings.method == "cv" and speakers < settings.folds else 0


def _joined(speaker_of: Mapping[str, str], original_of: Mapping[str, str]) -> dict[str, str]:
    """For each speaker, the shortest name among all who are linked to them by copies."""
    leader = {speaker: speaker for speaker in speaker_of.values()}

    def head(speaker: str) -> str:
        while leader[speaker] != speaker:
            leader[speaker] = leader[leader[speaker]]
            speaker = leader[speaker]
        return speaker

    first_speaker: dict[str, str] = {}
    for utterance, speaker in speaker_of.items() if original_of else ():
        other = first_speaker.setdefault(original_of.get(utterance, utterance), speaker)
        kept, gone = sorted((head(speaker), head(other)), key=lambda name: (len(name), name))
        leader[gone] = kept
    return {speaker: head(speaker) for speaker in leader}


def find_speakers(feature_specifier: str) -> Roster:
    """From the utt2spk files that a feature pipe names, or else those beside its script files."""
    files = [
        Path(name) for name in re.findall(r"(?a)--utt2spk=['\"]?ark[a-z,]*:([^\s'\"|]+)", feature_specifier)
    ]
    if not files:
        beside_scripts = [script.parent / "utt2spk" for script in _find_scripts(feature_specifier)]
        files = [path for path in beside_scripts if path.exists()]
    if not files:
        raise StatetieError(
            f"{NEED_SPEAKERS} need speakers, and no utt2spk was found from {feature_specifier!r}; "
            + HOW_TO_NAME_SPEAKERS
        )
    return Roster(*dict.fromkeys([*filter(None, map(_unsplit, files)), *files]))


def find_data_files(feature_specifier: str) -> dict[str, Path]:
    """Return by name the feats.scp and cmvn.scp of the data directory that a feature pipe reads a part of."""
    scripts = [script for script in _find_scripts(feature_specifier) if script.is_file()]
    return {path.name: _unsplit(path) or path for path in scripts if path.name in ("feats.scp", "cmvn.scp")}


def _find_scripts(feature_specifier: str) -> list[Path]:
    return [Path(name) for name in re.findall(r"(?a)\bscp[a-z,]*:([^\s'\"|]+)", feature_specifier)]


def _unsplit(path: Path) -> Path | None:
    """A job's part of a data folder has no utt2uniq, and not all the speakers."""
    split = path.parent.parent
    whole = split.parent / path.name
    return whole if re.fullmatch(r"split\d+(utt)?", split.name) and whole.exists() else None


def read_groups(path: Path, speakers: Sequence[str]) -> list[str]:
    """The group of each speaker, from a file like spk2gender."""
    groups = read_word_map(path)
    if missing := [speaker for speaker in speakers if speaker not in groups]:
        raise StatetieError(f"{path} (speaker_groups) has no line for these speakers: {shortened(missing)}")
    return [groups[speaker] for speaker in speakers]


def with_groups(stats: StateStats, path: str | Path | None) -> StateStats:
    """The same statistics with each group in the file, if there is one, as a single speaker."""
    cells = stats.speakers
    if not cells or not path:
        return stats
    grouped = cells.grouped(read_groups(Path(path), cells.names))
    return replace(stats, speakers=grouped, originals=stats.originals and with_groups(stats.originals, path))
