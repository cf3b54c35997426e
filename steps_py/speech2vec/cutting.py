"""Cuts a data directory's features into words, one utterance at a time."""

import hashlib
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from steps_py.core.arrays import Floats, spans
from steps_py.core.errors import StatetieError
from steps_py.core.files import write_text
from steps_py.core.limits import MAX_WORD_FRAMES
from steps_py.core.progress import progress
from steps_py.core.text import format_json
from steps_py.kaldi.matrices import read_matrix
from steps_py.kaldi.tables import Script, read_word_map
from steps_py.speech2vec import segments as layout
from steps_py.speech2vec.word_times import Timed, WordTimes
from steps_py.stats.usage import Unusable, Usage

_OVERSHOOT = 5  # frames; the last window of an utterance is never whole, and CTM times are rounded
_LEAST_COVERED = 0.45
_LEAST_DEVIATION = 1e-3


class _Writer:
    def __init__(self, directory: Path, stack: ExitStack) -> None:
        self._directory = directory
        names = layout.FRAMES, layout.TOKENS, layout.LABELS
        self._files = [stack.enter_context((directory / name).open("wb")) for name in names]
        self._hash = hashlib.sha256()
        self._vocabulary: dict[str, int] = {}
        self._speakers: dict[str, int] = {}
        self._moments: list[Floats] = []
        self.tokens = self._utterances = 0

    def add(self, features: Floats, times: WordTimes, speaker: str, place: str) -> None:
        starts = np.minimum(times.starts, len(features) - 1)
        lengths = np.clip(np.minimum(times.ends, len(features)) - starts, 1, MAX_WORD_FRAMES)
        with np.errstate(over="ignore"):
            frames = features[spans(starts, lengths)].astype(layout.FRAME_TYPE)
        exact = frames.astype(float)
        moments = np.array(
            [np.full(exact.shape[1], len(exact)), exact.sum(axis=0), (exact * exact).sum(axis=0)]
        )
        if not np.isfinite(moments[2]).all():
            raise StatetieError(f"{place}: the features are NaN, infinite or above 65,000")
        if self._moments and (before := self._moments[0].shape[1]) != features.shape[1]:
            raise StatetieError(f"{place}: dimension {features.shape[1]}, but {before} in the entries before")
        if (number := self._speakers.setdefault(speaker, len(self._speakers))) == len(self._moments):
            self._moments.append(np.zeros_like(moments))
        self._moments[number] += moments
        tokens = np.empty(len(starts), layout.TOKEN_TYPE)
        tokens["frames"], tokens["utterance"], tokens["speaker"] = lengths, self._utterances, number
        labels = [self._vocabulary.setdefault(word, len(self._vocabulary)) for word in times.words]
        parts = frames.tobytes(), tokens.tobytes(), np.array(labels, layout.LABEL_TYPE).tobytes()
        for file, part in zip(self._files, parts, strict=True):
            file.write(part)
        self._hash.update(parts[0] + parts[1])
        self.tokens, self._utterances = self.tokens + len(tokens), self._utterances + 1

    def finish(self) -> None:
        counts, sums, squares = np.array(self._moments).swapaxes(0, 1)
        deviations = np.sqrt(np.maximum(squares / counts - (sums / counts) ** 2, _LEAST_DEVIATION**2))
        content = {
            "format_version": layout.FORMAT_VERSION,
            "sha256": self._hash.hexdigest(),
            "tokens": self.tokens,
            "speakers": list(self._speakers),
            "means": (sums / counts).tolist(),
            "deviations": deviations.tolist(),
        }
        write_text(self._directory / layout.DESCRIPTION, format_json(content) + "\n")
        write_text(self._directory / layout.WORDS, "".join(f"{word}\n" for word in self._vocabulary))


def cut(data: Path, timed: Timed, source: Path, directory: Path, max_lost: float) -> tuple[int, Usage]:
    """Write the files of `Segments` in `directory`. Returns the number of tokens, and the utterances used."""
    script, speakers = Script(data / "feats.scp", read_matrix), read_word_map(data / "utt2spk")
    usage, met, covered, frames = Usage(), set[str](), 0, 0
    with ExitStack() as stack, progress("Cutting", "utterances", len(script.places)) as advance:
        writer = _Writer(directory, stack)
        for utterance, times in timed:
            if utterance not in script.places:
                _check_left_out(utterance, times, data)
                continue
            with usage.trying(utterance):
                if isinstance(times, Unusable):
                    raise times
                if utterance in met:
                    raise StatetieError(f"{times.place}: {utterance} came before; keep its words together")
                met.add(utterance)
                if utterance not in speakers:
                    raise StatetieError(f"{data / 'utt2spk'} lacks {utterance}; run utils/fix_data_dir.sh")
                features = script[utterance]
                usage.frame_counts[utterance] = len(features)
                _check_length(utterance, times, features)
                if times.words:
                    writer.add(features, times, speakers[utterance], script.places[utterance][0])
                if times.aligned_frames is None:
                    covered, frames = covered + int(times.ends.max()), frames + len(features)
            advance(1)
        if unmet := sorted(script.places.keys() - usage.all()):
            usage.lost["no word times"] = unmet
        usage.measure_lost(lambda utterance: len(script[utterance]), max_lost)
        usage.require(f"{data / 'feats.scp'} with {source}", max_lost)
        if covered < _LEAST_COVERED * frames:
            raise StatetieError(
                f"{source} does not match the features: its words end after {covered / frames:.0%} of the "
                "frames. Is frame_shift right, and was a chain model's CTM made with --frame-shift 0.03?"
            )
        if not writer.tokens:
            raise StatetieError(f"{source}: no words")
        writer.finish()
    return writer.tokens, usage


def _check_left_out(utterance: str, times: WordTimes | Unusable, data: Path) -> None:
    """The data directory may be a subset of what was aligned, but a CTM's stray name is a fault."""
    if isinstance(times, WordTimes) and times.aligned_frames is None:
        raise StatetieError(
            f"{times.place}: {data / 'feats.scp'} has no {utterance}. A CTM must name its utterances, not "
            "recordings; steps/get_train_ctm.sh does with --use-segments false"
        )


def _check_length(utterance: str, times: WordTimes, features: Floats) -> None:
    if not features.size:
        raise Unusable("no frames")
    if times.aligned_frames is not None:
        if len(features) not in times.aligned_frames:
            raise Unusable("features and alignment of different lengths")
    elif (end := int(times.ends.max())) > len(features) + _OVERSHOOT:
        raise StatetieError(
            f"{times.place}: this word ends at frame {end:,}, but {utterance} has {len(features):,}. "
            "The CTM belongs to other features, or frame_shift is wrong"
        )
