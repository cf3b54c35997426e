"""A data folder with its alignment folder: checks them, and accumulates any share of them."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from fractions import Fraction
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from steps_py.core.errors import StatetieError
from steps_py.core.files import read_count
from steps_py.core.findings import ERROR, WARNING, Findings
from steps_py.core.limits import MAX_JOBS
from steps_py.core.parallel import ahead
from steps_py.core.phones import shortened
from steps_py.core.progress import progress
from steps_py.core.settings import Settings
from steps_py.core.statistics import StateStats
from steps_py.kaldi.alignments import read_alignment, read_posterior
from steps_py.kaldi.gmm import read_gmm_dimension
from steps_py.kaldi.matrices import read_matrix
from steps_py.kaldi.tables import Script, read_table
from steps_py.kaldi.transitions import read_transition_model
from steps_py.pipeline.cross_checks import check_phones, check_settings
from steps_py.pipeline.lang import Lang, inspect_lang
from steps_py.stats.accumulate import Accumulator, Utterance, utterance_maker
from steps_py.stats.contexts import Labeller
from steps_py.stats.feature_evidence import FEATURE_HINT, find_feature_mismatches
from steps_py.stats.feature_space import FEATURE_FILES
from steps_py.stats.features import FeatureMaker, SpeakerTransforms
from steps_py.stats.keeping import Keeping, keeping_for
from steps_py.stats.memory_estimate import MemoryLimitError, check_memory_limit, count_cells, get_cell_bytes
from steps_py.stats.speakers import Roster, batches_needed
from steps_py.stats.usage import NO_ALIGNMENT, Unusable, Usage

log = logging.getLogger(__name__)

_ALIGN = "Name a folder that steps/align_si.sh or the like has finished, or align again"
_FIX_DATA = "Mend that, or run utils/fix_data_dir.sh"
_OTHER_FEATURES_HINT = "To build the tree on other features than were aligned, set check_features to false"
_NUMBERS_PER_LOT = 1 << 20
_MAX_CELLS_PER_ALIGNMENT_BYTE = 2  # of ali.N.gz; speech has about 0.3 at context width 3

_Made = tuple[str | None, Utterance | Exception]


class Corpus:
    """Making one reads the small files and refuses those that do not belong together."""

    def __init__(
        self,
        data: Path,
        lang: Lang,
        alignments: Path,
        settings: Settings,
        findings: Findings | None = None,
        *,
        allows_other_features: bool = True,
    ) -> None:
        """`findings` may hold faults already, which are then raised with these.

        `allows_other_features` says whether the command takes the setting that hints may then name.
        """
        self._feature_hints = [_OTHER_FEATURES_HINT] if allows_other_features else []
        self.data, self.lang, self.alignments, self.settings = data, lang, alignments, settings
        findings = findings or Findings()
        self._adapted = (alignments / "trans.1").exists()
        self._archives = findings.attempt(lambda: read_count(alignments / "num_jobs", MAX_JOBS), _ALIGN) or 0
        model = findings.attempt(lambda: read_transition_model(alignments / "final.mdl"), _ALIGN)
        features = findings.attempt(lambda: FeatureMaker(data, alignments), "Mend that, or make it again")
        roster = findings.attempt(lambda: Roster(data / "utt2spk"), _FIX_DATA)
        for path in self._numbered_files():
            if not path.exists():
                findings.add(ERROR, f"cannot read {path}: No such file or directory", _ALIGN)
        if features and roster and (unknown := sorted(features.raw.places.keys() - roster.as_written)):
            cause = f"{data / 'utt2spk'} lacks these utterances of feats.scp: {shortened(unknown)}"
            findings.add(ERROR, cause, _FIX_DATA)
        if features and settings.check_features:
            for cause in find_feature_mismatches(features.space):
                findings.add(ERROR, cause, ". ".join([FEATURE_HINT, *self._feature_hints]))
        check_phones(lang, alignments, model, findings)
        findings.require()
        assert model and features and roster
        self._model, self._features, self.roster = model, features, roster

    @cached_property
    def speakers(self) -> list[str]:
        return sorted({self.roster.speaker(utterance) for utterance in self.utterances})

    @property
    def utterances(self) -> list[str]:
        return list(self._features.raw.places)

    @cached_property
    def copies(self) -> set[str]:
        return self.roster.find_copies(self.utterances)

    @cached_property
    def _model_dimension(self) -> int | None:
        return read_gmm_dimension(self.alignments / "final.mdl")

    @cached_property
    def _labeller(self) -> Labeller:
        width, centre = self.settings.context_width, self.settings.central_position
        return Labeller(self._model, width, centre, self.lang.context_independent)

    @property
    def batches(self) -> int:
        """Into how many batches each speaker's utterances go; 0 if the speakers fill the folds."""
        return batches_needed(len(self.speakers), self.settings)

    @property
    def size(self) -> tuple[int, int]:
        """The number of speakers and of utterances."""
        return len(self.speakers), len(self._features.raw.places)

    @property
    def keeping(self) -> Keeping:
        return keeping_for(self.settings, *self.size)

    def _numbered_files(self) -> list[Path]:
        patterns = ["ali.{}.gz", *["trans.{}"] * self._adapted, *["post.{}.gz"] * self.settings.posteriors]
        return [self.alignments / name.format(i + 1) for name in patterns for i in range(self._archives)]

    def input_files(self) -> dict[str, Path]:
        """What the statistics depend on, but for the feature archives, by role."""
        files = {
            f"DATA/{name}": self.data / name for name in ("feats.scp", "cmvn.scp", "utt2spk", "utt2uniq")
        }
        files["LANG/phones/context_indep.csl"] = self.lang.folder / "phones" / "context_indep.csl"
        own = [*(self.alignments / name for name in ("final.mdl", *FEATURE_FILES)), *self._numbered_files()]
        files |= {f"ALI_DIR/{path.name}": path for path in own}
        return {role: path for role, path in files.items() if path.exists()}

    @cached_property
    def archives(self) -> tuple[list[Path], bool]:
        """The files that the features and CMVN are read from, and whether pipes read more."""
        paths = [path for name in ("feats.scp", "cmvn.scp") if (path := self.data / name).exists()]
        files = set().union(*(Script(path, read_matrix).files() for path in paths))
        return sorted(filter(None, files)), None in files

    def check_settings(self, settings: Settings, findings: Findings) -> None:
        check_settings(settings, self.lang, self.roster, self.speakers, findings)

    def check_dimension(self, dimension: int) -> None:
        """Raise if features of this `dimension` cannot be those that the model aligned."""
        if not self.settings.check_features or self._model_dimension in (None, dimension):
            return
        has_matrix = (self.alignments / "final.mat").exists()
        suspects = ["final.mat", "splice_opts"] if has_matrix else ["delta_opts", "final.mat"]
        cause = (
            f"{self.data} gives features of dimension {dimension}, but {self.alignments / 'final.mdl'} has "
            f"{self._model_dimension}: {' or '.join(str(self.alignments / name) for name in suspects)} is "
            "missing or changed, or this is not the feats.scp that was aligned"
        )
        raise StatetieError(". ".join([cause, *self._feature_hints]))

    def check_memory(self, keeping: Keeping) -> None:
        """Raise `MemoryLimitError` if the sums by speaker of all jobs together will not fit."""
        if not keeping.sums:
            return
        cell_bytes = get_cell_bytes(self._find_dimension())
        archives = [self.alignments / f"ali.{number + 1}.gz" for number in range(self._archives)]
        max_cell_count = _MAX_CELLS_PER_ALIGNMENT_BYTE * sum(path.stat().st_size for path in archives)
        try:
            check_memory_limit(max_cell_count * cell_bytes, self.settings.max_memory)
        except MemoryLimitError:  # only then is the exact count worth a pass over the alignments
            tables = (dict(read_table(path, read_alignment)) for path in archives)
            labels = self.roster.labels(self.utterances, self.settings)
            originals = {name: label for name, label in labels.items() if name not in self.copies}
            cell_count = count_cells(self._labeller, tables, originals)
            check_memory_limit(cell_count * cell_bytes, self.settings.max_memory)

    def _find_dimension(self) -> int:
        if self.settings.check_features and self._model_dimension:
            return self._model_dimension
        for _, utterance in self._utterances(1, 1):
            if isinstance(utterance, Utterance):
                return int(utterance.features.shape[1])
        return 0

    def count_contexts(self) -> StateStats | None:
        """Return statistics that have only the right contexts and occupancies. No feature is read."""
        accumulator = Accumulator(self.settings, Keeping())
        for _, utterance in self._utterances(1, 1, reads_features=False):
            if isinstance(utterance, StatetieError):
                raise utterance
            if isinstance(utterance, Utterance):
                accumulator.add(utterance, "")
        return accumulator.total()

    def _share(self, job: int, jobs: int) -> Iterator[tuple[int, Fraction, Fraction]]:
        """This job's archives, and from where to where in each. More jobs than archives cut them up."""
        parts = math.ceil(jobs / self._archives)
        pieces = range((job - 1) * parts * self._archives // jobs, job * parts * self._archives // jobs)
        for archive, group in groupby(pieces, lambda piece: piece // parts):
            mine = [piece % parts for piece in group]
            yield archive + 1, Fraction(mine[0], parts), Fraction(mine[-1] + 1, parts)

    def _utterances(self, job: int, jobs: int, reads_features: bool = True) -> Iterator[_Made]:
        """Each of this job's, or why it cannot be made. The error of a whole archive has no name."""
        settings, directory = self.settings, self.alignments
        for archive, start, end in self._share(job, jobs):
            try:
                entries = list(read_table(directory / f"ali.{archive}.gz", read_alignment))
                transforms = SpeakerTransforms(directory / f"trans.{archive}") if self._adapted else None
                soft = directory / f"post.{archive}.gz"
                posteriors = dict(read_table(soft, read_posterior)) if settings.posteriors else {}
            except StatetieError as error:
                yield None, error
                continue
            alignments = {
                name: alignment
                for name, alignment in entries[int(len(entries) * start) : int(len(entries) * end)]
                if name in self._features.raw.places  # the data directory may be a subset of what was aligned
            }
            make = utterance_maker(self._labeller, alignments, str(self.data / "feats.scp"), str(directory))
            for name in alignments:
                try:
                    if settings.posteriors and name not in posteriors:
                        raise Unusable("no posterior")
                    if reads_features:
                        features = self._features.make(name, self.roster.as_written[name], transforms)
                        self.check_dimension(features.shape[1])
                    else:
                        features = np.zeros((len(alignments[name]), 1), np.float32)
                    yield name, make(name, features, posteriors.get(name))
                except (Unusable, StatetieError) as error:
                    yield name, error

    def accumulate_share(
        self,
        job: int = 1,
        jobs: int = 1,
        guard: Callable[[], AbstractContextManager[None]] = nullcontext,
        keeping: Keeping | None = None,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> tuple[StateStats | None, Usage]:
        """A `guard` may catch the errors of each archive and utterance, so that the rest are read.

        `meanwhile` is called while a helper makes the first utterances.
        """
        accumulator = Accumulator(self.settings, keeping or self.keeping, bool(self.copies))
        usage, labels = Usage(), self.roster.labels(self.utterances, self.settings)
        with (
            ahead(_in_lots(self._utterances(job, jobs))) as lots,
            progress("Accumulating", "utterances", len(labels) // jobs) as advance,
        ):
            meanwhile()
            for name, utterance in chain.from_iterable(lots):
                with usage.trying(name) if name else nullcontext(), guard():
                    if isinstance(utterance, Exception):
                        raise utterance
                    assert name
                    accumulator.add(utterance, labels[name], name in self.copies)
                    usage.frame_counts[name] = len(utterance.features)
                advance(1)
        return accumulator.total(), usage

    def accumulate(self, keeping: Keeping | None = None) -> StateStats:
        self.check_memory(keeping or self.keeping)
        stats, usage = self.accumulate_share(keeping=keeping)
        self.judge(usage)
        assert stats
        if usage.lost:
            log.warning("Utterances of %s: %s", self.data, usage.describe())
        return stats

    def judge(self, usage: Usage) -> None:
        """Complete `usage`, and refuse if too many utterances were lost."""
        self.complete(usage)
        usage.require(self.source, self.settings.max_lost)

    @property
    def source(self) -> str:
        return f"{self.data / 'feats.scp'} with {self.alignments}"

    def complete(self, usage: Usage) -> None:
        """Add the utterances that no job met."""
        met = Counter(usage.all())
        if twice := [utterance for utterance, count in met.items() if count > 1]:
            raise StatetieError(
                f"{self.alignments}: these utterances are in two archives: {shortened(twice)}"
            )
        if unaligned := [utterance for utterance in self.utterances if utterance not in met]:
            usage.lost[NO_ALIGNMENT] = unaligned
        usage.measure_lost(self._features.count_frames, self.settings.max_lost)


def _in_lots(made: Iterator[_Made]) -> Iterator[list[_Made]]:
    """So that a helper makes the next lot while this one is added; a pipe holds too little for that."""
    lot, size = [], 0
    for item in made:
        lot.append(item)
        size += item[1].features.size if isinstance(item[1], Utterance) else 0
        if size > _NUMBERS_PER_LOT:
            yield lot
            lot, size = [], 0
    yield lot


def checked_corpus(data: str | Path, lang: str | Path, alignments: str | Path, settings: Settings) -> Corpus:
    """After all the checks that read only small files. Their errors are raised together."""
    findings = Findings()
    corpus = Corpus(Path(data), inspect_lang(Path(lang), findings), Path(alignments), settings, findings)
    corpus.check_settings(settings, findings)
    findings.require()
    for finding in findings.of(WARNING):
        log.warning("%s", finding)
    return corpus


def accumulate(
    data: str | Path, lang: str | Path, alignments: str | Path, settings: Settings | None = None
) -> StateStats:
    """The statistics of a data folder, in memory, with what `settings.method` needs by speaker."""
    return checked_corpus(data, lang, alignments, settings or Settings()).accumulate()
