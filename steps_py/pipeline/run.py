"""The main job, stage by stage: check, accumulate, find questions, grow."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from steps_py.core.decision_tree import ValueSet
from steps_py.core.errors import StatetieError, located
from steps_py.core.files import fingerprint
from steps_py.core.limits import MAX_JOBS
from steps_py.core.settings import Settings
from steps_py.core.statistics import StateStats
from steps_py.kaldi.phone_lists import read_question_sets, write_phone_names, write_sets
from steps_py.kaldi.questions import CompiledQuestions, compile_questions, read_questions, write_questions
from steps_py.kaldi.trees import write_tree
from steps_py.pipeline.artifacts import TREE_FILES, describe_tree
from steps_py.pipeline.corpus import Corpus, checked_corpus
from steps_py.pipeline.jobs import parse_launcher
from steps_py.pipeline.lang import named_questions
from steps_py.pipeline.overwrite import DependentFileError, check_output_directory
from steps_py.pipeline.stage_log import log_stage
from steps_py.pipeline.statistics_stage import StatisticsStage
from steps_py.pipeline.summary import Summary
from steps_py.pipeline.tie import tie_states
from steps_py.pipeline.workspace import STAGES_FILE, Workspace, workspace
from steps_py.stats.side_files import STATISTICS_FILES
from steps_py.stats.speakers import with_groups
from steps_py.tree.phone_clusters import PhoneClusters

log = logging.getLogger(__name__)

CHECK, ACCUMULATE, QUESTIONS, GROW = range(4)
OUTPUT_FILES = (*TREE_FILES, *STATISTICS_FILES, "phones.txt", "questions.int", "questions.qst", STAGES_FILE)


def run(
    data: str | Path,
    lang: str | Path,
    alignments: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    *,
    stage: int = CHECK,
    stop_stage: int = GROW,
    jobs: int = 1,
    cmd: str | None = None,
    force: bool = False,
    log_messages: Sequence[str] = (),
) -> Summary | None:
    """Build the tree and its artifacts in `out`. Returns None if `stop_stage` comes before the tree.

    Stage 0 checks, and always runs; 1 accumulates, in `jobs` jobs started by the Kaldi launcher
    `cmd` or on this machine; 2 finds questions; 3 grows. From stage 0, statistics in `out` are kept
    if nothing that they depend on has changed. On an error, an earlier tree in `out` stays with
    its files, and the next run reuses the stages that were finished.

    A directory that holds a model is refused unless `force` is set. `log_messages` open log/check.log.
    """
    out = Path(out)
    if stage > min(stop_stage, GROW):
        raise StatetieError(f"no stage lies from {stage} to {stop_stage}; the stages are {CHECK} to {GROW}")
    if not 1 <= jobs <= MAX_JOBS:
        raise StatetieError(f"the number of jobs must be from 1 to {MAX_JOBS}, not {jobs}")
    settings = settings or Settings()
    for role, directory in (("data", data), ("lang", lang), ("alignment", alignments)):
        if out.resolve() == Path(directory).resolve():
            raise StatetieError(f"{out} is the {role} directory, which is an input; name another output")
    if stop_stage > CHECK:
        _check_outputs(out, settings, force)
    launcher = parse_launcher(cmd, out) if cmd else None
    corpus = checked_corpus(data, lang, alignments, settings)
    statistics = StatisticsStage(corpus)
    stages = _Stages(corpus, statistics)
    if stop_stage <= CHECK:
        return None
    with workspace(out) as work:
        with log_stage(out, "check"):
            stages.log_inputs(log_messages)
            statistics.resume(work)
            stats = statistics.unchanged(work) if stage <= CHECK else None
            if stage > ACCUMULATE:
                stats = statistics.reuse(work)
        if stage <= ACCUMULATE:
            write_phone_names(work.draft / "phones.txt", corpus.lang.names)
        if not stats:
            with log_stage(out, "acc_tree"):
                stats = statistics.accumulate(work, jobs, launcher)
                work.finish_stage()
        if stop_stage == ACCUMULATE:
            return None
        if stage <= QUESTIONS:
            with log_stage(out, "questions"):
                stages.find_questions(work, stats)
                work.finish_stage()
        else:
            stages.reuse_questions(work)
        if stop_stage == QUESTIONS:
            return None
        with log_stage(out, "build_tree"):
            return stages.grow(work, stats)


def _check_outputs(out: Path, settings: Settings, force: bool) -> None:
    inputs = [Path(settings.speaker_groups)] if settings.speaker_groups else []
    try:
        check_output_directory(out, OUTPUT_FILES, inputs, force=force)
    except DependentFileError as error:
        raise StatetieError(f"{error}, or replace it with --force") from None


class _Stages:
    def __init__(self, corpus: Corpus, statistics: StatisticsStage) -> None:
        self._corpus, self._lang, self._settings = corpus, corpus.lang, corpus.settings
        self._own_questions = named_questions(self._settings.questions, self._lang.names)
        self._statistics, self._fingerprints = statistics, dict[str, str]()

    def _note_lang_files(self, *names: str) -> dict[str, str]:
        noted = {f"LANG/{name}": fingerprint(self._lang.folder / name) for name in names}
        self._fingerprints |= noted
        return noted

    def log_inputs(self, messages: Sequence[str]) -> None:
        for message in messages:
            log.info("%s", message)
        corpus, lang = self._corpus, self._lang
        log.info("%s has %d speakers, aligned in %s", corpus.data, len(corpus.speakers), corpus.alignments)
        log.info("%s has %d phones in %d roots", lang.folder, len(lang.topology), len(lang.roots))
        log.info("%s", self._settings)

    def _question_inputs(self) -> dict[str, Any]:
        self._fingerprints["treeacc"] = self._statistics.treeacc_sha256
        return {
            **self._note_lang_files("topo", "phones/sets.int", "phones/extra_questions.int"),
            "treeacc": self._fingerprints["treeacc"],
            "questions": [list(phones) for phones in sorted(self._own_questions.values())],
        }

    def _compiled(self, sets: list[ValueSet]) -> CompiledQuestions:
        return compile_questions(sets, self._lang.topology, self._settings.context_width)

    def find_questions(self, work: Workspace, stats: StateStats) -> None:
        found = PhoneClusters(stats, self._lang.sets, self._settings.central_position).questions()
        extra, own = self._lang.extra_questions, list(self._own_questions.values())
        log.info(
            "Questions: %d by clustering, %d extra, %d from the settings", len(found), len(extra), len(own)
        )
        sets = [*found, *extra, *own]
        for phones in sets:
            log.info("%s", " ".join(self._lang.names[phone] for phone in phones))
        write_sets(work.draft / "questions.int", sets)
        write_questions(work.draft / "questions.qst", self._compiled(sets))
        work.record(QUESTIONS, self._question_inputs())

    def reuse_questions(self, work: Workspace) -> None:
        work.reuse(QUESTIONS, self._question_inputs())
        listed, compiled = work.current("questions.int"), work.current("questions.qst")
        sets = read_question_sets(listed, self._lang.names)
        if not work.recorded(QUESTIONS) and not set(self._own_questions.values()) <= set(sets):
            raise work.make_stale_error(QUESTIONS, ["questions"])
        if self._compiled(sets).sets != read_questions(compiled).sets:
            raise StatetieError(
                f"{listed} and {compiled} differ; after an edit, run `statetie compile-questions "
                f"--context-width={self._settings.context_width} {self._lang.folder / 'topo'} "
                f"{listed} {compiled}`"
            )

    def grow(self, work: Workspace, stats: StateStats) -> Summary:
        lang, settings = self._lang, self._settings
        stats = with_groups(stats, settings.speaker_groups)
        questions = read_questions(work.current("questions.qst"))
        with located(str(work.directory / "treeacc")):
            tying, summary = tie_states(stats, lang.roots, questions, lang.class_counts, settings, lang.names)
        write_tree(work.draft / "tree", tying.tree)
        earlier = work.directory / "tree"
        if earlier.is_file() and fingerprint(earlier) != fingerprint(work.draft / "tree"):
            for model in sorted(work.directory.glob("*.mdl")):
                log.warning("%s belongs to the tree that this run replaces", model)

        self._note_lang_files("phones.txt", "phones/roots.int")
        self._fingerprints["questions.qst"] = fingerprint(work.current("questions.qst"))
        if settings.speaker_groups:
            self._fingerprints["speaker_groups"] = fingerprint(Path(settings.speaker_groups))
        fingerprints = self._statistics.fingerprints | self._fingerprints
        describe_tree(work.draft, tying, stats, lang.names, settings, fingerprints, summary)
        return summary
