"""Stage 1 of a run: accumulates the statistics, or takes those of an earlier run if they still hold."""

import hashlib
import logging
import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from steps_py import __version__
from steps_py.core.arrays import sparse_arrays
from steps_py.core.errors import StatetieError, located
from steps_py.core.files import fingerprint
from steps_py.core.settings import ACCUMULATION_KEYS
from steps_py.core.statistics import StateStats
from steps_py.pipeline.corpus import Corpus
from steps_py.pipeline.jobs import accumulate_in_jobs, discard_jobs
from steps_py.pipeline.provenance import find_changed_inputs
from steps_py.pipeline.stage_folder import KEPT, kept_statistics
from steps_py.pipeline.workspace import Workspace
from steps_py.stats.memory_estimate import check_memory_limit
from steps_py.stats.side_files import ORIGINALS, SPEAKERS
from steps_py.stats.storage import get_speaker_sum_bytes, read_stats, write_stats
from steps_py.stats.usage import Usage
from steps_py.stats.usage_file import read_usage, write_usage
from steps_py.tree.checks import check_context, check_speakers
from steps_py.tree.criteria import criterion_for, excludes_copies

log = logging.getLogger(__name__)

STAGE = 1
_ARCHIVES = "the feature and CMVN archives"
_OUTPUTS = "1, outputs"


class StatisticsStage:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._settings = corpus, corpus.settings
        self.fingerprints = {role: fingerprint(path) for role, path in corpus.input_files().items()}
        self._inputs = self.fingerprints | {key: getattr(self._settings, key) for key in ACCUMULATION_KEYS}
        self.treeacc_sha256 = ""
        """Of the statistics that were accumulated or reused."""

    @cached_property
    def _archive_inputs(self) -> dict[str, str]:
        """Empty if the archives have gone, which is no change: the statistics were made from them."""
        files, _ = self._corpus.archives
        if not all(path.is_file() for path in files):
            return {}
        return {_ARCHIVES: hashlib.sha256("".join(map(fingerprint, files)).encode()).hexdigest()}

    def _made_by(self, work: Workspace) -> dict[str, Any]:
        size = work.current("treeacc" + SPEAKERS).stat().st_size
        return {"statetie": __version__, "treeacc": self.treeacc_sha256, "speakers": size}

    def resume(self, work: Workspace) -> None:
        """Take over what a failed run with these inputs had finished."""
        with suppress(StatetieError):
            work.resume(STAGE, self._inputs)

    def accumulate(self, work: Workspace, jobs: int, launcher: list[str] | None) -> StateStats:
        self._corpus.check_memory(self._corpus.keeping)
        inputs = self._inputs | self._archive_inputs
        if jobs == 1 and not launcher:
            stats, usage = self._corpus.accumulate_share(meanwhile=sparse_arrays)
        else:
            stats, usage = accumulate_in_jobs(self._corpus, inputs, jobs, launcher, work.directory)
        self._corpus.judge(usage)
        assert stats
        self._corpus.check_dimension(stats.dimension)  # jobs may be kept from a run without that check
        log.log(logging.WARNING if usage.lost else logging.INFO, "Utterances: %s", usage.describe())
        for reason, utterances in usage.lost.items():
            log.info("With %s: %s", reason, " ".join(utterances))
        log.info("%d contexts and states, of dimension %d", len(stats.contexts), stats.dimension)
        treeacc = work.draft / "treeacc"
        self.treeacc_sha256 = write_stats(treeacc, stats) or fingerprint(treeacc)
        write_usage(treeacc, usage)
        work.remove_on_commit("treeacc" + ORIGINALS)
        work.record(STAGE, inputs | {"folds": self._corpus.batches})
        work.record(_OUTPUTS, self._made_by(work))
        discard_jobs(work.directory)
        return stats

    def unchanged(self, work: Workspace) -> StateStats | None:
        """Those in the folder, if it is certain that accumulating again would give the same."""
        treeacc = work.current("treeacc")
        with suppress(StatetieError, OSError):
            if _ARCHIVES not in work.recorded(STAGE) or not self._archive_inputs or self._corpus.archives[1]:
                return None
            self._check_recorded_inputs(work)
            self.treeacc_sha256 = fingerprint(treeacc)
            if work.recorded(_OUTPUTS) != self._made_by(work) or not (usage := read_usage(treeacc)):
                return None
            stats = self._load(work, treeacc, usage)
            check_speakers(stats.without_copies(), self._settings, criterion_for(self._settings))
            self._corpus.check_dimension(stats.dimension)
            # Folds of speakers' sums are not those that a large corpus is accumulated in.
            if stats.speakers and (stats.without_copies().folds or not self._corpus.keeping.folds):
                log.info("The inputs of %s are unchanged, so it is kept", work.directory / "treeacc")
                return stats
        return None

    def reuse(self, work: Workspace) -> StateStats:
        """Return the directory's statistics. Raises if they were made from other inputs."""
        self._check_recorded_inputs(work)
        treeacc = work.current("treeacc")
        if not treeacc.exists() and (work.directory / KEPT).exists():
            treeacc = kept_statistics(work.directory)
            shutil.copyfile(treeacc, work.draft / "treeacc")
        self.treeacc_sha256 = fingerprint(treeacc)
        usage = read_usage(treeacc)
        stats = self._load(work, treeacc, usage)
        recorded_sha256 = work.recorded(_OUTPUTS).get("treeacc", self.treeacc_sha256)
        if work.recorded(STAGE) and recorded_sha256 == self.treeacc_sha256:
            self._corpus.check_dimension(stats.dimension)
        elif changed := find_changed_inputs(self._corpus, self.fingerprints, stats, usage):
            raise work.make_stale_error(STAGE, changed)
        else:  # tree.json names only inputs that are known to be the statistics' own
            known = usage.inputs if usage else {}
            self.fingerprints = {role: known[role] for role in self.fingerprints if role in known}
        return stats

    def _check_recorded_inputs(self, work: Workspace) -> None:
        recorded = work.recorded(STAGE)
        inputs = self._inputs | {
            "folds": self._corpus.batches or recorded.get("folds"),  # batches serve methods that need none
            _ARCHIVES: recorded.get(_ARCHIVES) and self._archive_inputs.get(_ARCHIVES, recorded[_ARCHIVES]),
        }
        work.reuse(STAGE, inputs)

    def _load(self, work: Workspace, treeacc: Path, usage: Usage | None) -> StateStats:
        settings = self._settings
        if settings.needs_speaker_sums:
            check_memory_limit(get_speaker_sum_bytes(treeacc), settings.max_memory)
        stats = read_stats(treeacc, settings.needs_speakers or None).pad_context(settings.context_width)
        with located(str(treeacc)):
            check_context(stats, settings.context_width, settings.central_position)
        if self._corpus.copies and not stats.originals and excludes_copies(settings, criterion_for(settings)):
            raise StatetieError(
                f"{work.directory / 'treeacc'} does not tell the copies of {self._corpus.data / 'utt2uniq'} "
                f"from their originals. Run again with --stage {STAGE}"
            )
        if usage:
            usage.require(self._corpus.source, settings.max_lost)
            if usage.lost:
                log.warning("Utterances: %s", usage.describe())
        return stats
