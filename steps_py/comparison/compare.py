"""`statetie compare`: one accumulation, and one growth for each curve."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from steps_py.comparison.holding_out import hold_out, speakers_to_hold_out
from steps_py.comparison.rows import Bench, Row
from steps_py.comparison.table import Comparison
from steps_py.core.errors import StatetieError, located
from steps_py.core.findings import Findings
from steps_py.core.limits import MAX_FOLDS
from steps_py.core.phones import shortened
from steps_py.core.settings import ACCUMULATION_KEYS, METHODS, Settings
from steps_py.core.statistics import StateStats
from steps_py.kaldi.questions import compile_questions
from steps_py.kaldi.trees import read_tree
from steps_py.pipeline.corpus import Corpus, checked_corpus
from steps_py.pipeline.lang import Lang, named_questions
from steps_py.pipeline.summary import fold_warnings
from steps_py.pipeline.tie import adopt_file
from steps_py.stats.keeping import Keeping
from steps_py.stats.memory_estimate import MemoryLimitError
from steps_py.stats.speakers import with_groups
from steps_py.tree.phone_clusters import PhoneClusters

USUAL_SIZES = (200, 300, 500, 700, 1000, 1500, 2000, 3000, 5000, 7000, 10000, 15000, 20000)


def compare(
    data: str | Path,
    lang: str | Path,
    alignments: str | Path,
    methods: Mapping[str, Settings] | None = None,
    *,
    leaves: Sequence[int] | None = None,
    trees: Sequence[str | Path] = (),
    dev: tuple[str | Path, str | Path] | None = None,
) -> Comparison:
    """Each of the named `methods` at its own size and under each ceiling of `leaves`, and the `trees`.

    `dev` is a data folder and its alignments. Without it, a fifth of the speakers are held out.
    """
    methods = methods or {method: Settings(method) for method in METHODS}
    shared = _for_accumulation(methods, dev is None)
    corpus = checked_corpus(data, lang, alignments, shared)
    phones = corpus.lang
    unseen = dev and Corpus(
        Path(dev[0]), phones, Path(dev[1]), replace(shared, method="mdl", posteriors=False)
    )
    _check(corpus, methods, trees)
    keeping = Keeping(counts=True, sums=shared.needs_speaker_sums)
    if unseen:
        speakers = unseen.speakers
        bench = Bench(_accumulate(corpus, keeping), unseen.accumulate(), phones)
        notes = [f"Held out: {unseen.data}, whose speakers are {shortened(speakers)}."]
        if both := sorted(set(speakers) & set(corpus.speakers)):
            notes.append(f"These are training speakers too, which favours large trees: {shortened(both)}.")
    else:
        # The speakers who remain must fill the folds.
        folds = shared.folds + speakers_to_hold_out(len(corpus.speakers))
        corpus.settings = replace(shared, folds=min(folds, MAX_FOLDS))
        train, held_out, speakers = hold_out(_accumulate(corpus, keeping).without_copies())
        bench = Bench(train, held_out, phones)
        who = f"speakers {shortened(speakers)}" if speakers else "some utterances of the only speaker"
        notes = [f"Held out: {who}. The trees are grown from the rest; `statetie run` would use all."]
        if corpus.copies:
            notes.append("Only one copy of each recording is used, by utt2uniq.")
        notes += ["An existing tree may have been grown from the held-out frames, in its favour."] * bool(
            trees
        )

    existing = [_existing(Path(path), bench, phones, shared) for path in trees]
    found = PhoneClusters(bench.train, phones.sets, shared.central_position).questions()
    rows: list[Row] = []
    for name, settings in methods.items():
        sets = [*found, *phones.extra_questions, *named_questions(settings.questions, phones.names).values()]
        questions = compile_questions(sets, phones.topology, settings.context_width).sets
        stats = with_groups(bench.train, settings.speaker_groups)
        with located(name):
            curve = list(
                bench.curve(name, settings, stats, questions, USUAL_SIZES if leaves is None else leaves)
            )
        rows += reversed(curve)
        notes += [f"{name}: {warning}" for warning in fold_warnings(stats, settings)]
        if idle := sorted(set(leaves or ()) - {row.max_leaves for row in curve}):
            notes.append(f"{name} has no rows for {shortened(list(map(str, idle)), 3)}: they change nothing.")
    return Comparison([*rows, *existing], speakers, notes)


def _accumulate(corpus: Corpus, keeping: Keeping) -> StateStats:
    try:
        return corpus.accumulate(keeping)
    except MemoryLimitError as error:
        raise MemoryLimitError(error.cause, "Only --dev with --methods ml,mdl needs none") from None


def _for_accumulation(methods: Mapping[str, Settings], holding_out: bool) -> Settings:
    """Settings under which the statistics serve every method."""
    every = list(methods.values())
    for key in ACCUMULATION_KEYS:
        if len({getattr(settings, key) for settings in every}) > 1:
            raise StatetieError(f"{', '.join(methods)} differ in {key}, so they cannot share statistics")
    return Settings(
        "cv" if holding_out or any(settings.needs_speaker_sums for settings in every) else "mdl",
        folds=max(settings.folds for settings in every),
        max_memory=min((settings.max_memory for settings in every if settings.max_memory), default=None),
        check_features=all(settings.check_features for settings in every),
        max_lost=min(settings.max_lost for settings in every),
        **{key: getattr(every[0], key) for key in ACCUMULATION_KEYS},
    )


def _check(corpus: Corpus, methods: Mapping[str, Settings], trees: Sequence[str | Path]) -> None:
    """What can be refused before the accumulation."""
    for name, settings in methods.items():
        findings = Findings()
        corpus.check_settings(settings, findings)
        with located(name):
            findings.require()
    for path in trees:
        read_tree(Path(path))


def _existing(path: Path, bench: Bench, lang: Lang, settings: Settings) -> Row:
    tying = adopt_file(path, bench.train, lang.roots, lang.class_counts, settings, lang.names)
    with located(str(path)):
        return replace(bench.row(str(path), None, tying, time.perf_counter()), seconds=0.0)
