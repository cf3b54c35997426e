"""`statetie check`: everything that is wrong with the inputs, each with its cause and hint."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from steps_py.core.errors import StatetieError
from steps_py.core.findings import ERROR, NOTE, SEVERITIES, WARNING, Finding, Findings
from steps_py.core.phones import RARE_PHONE_FRAMES, shortened, strip_positions, without_position
from steps_py.core.settings import Settings
from steps_py.core.statistics import StateStats
from steps_py.kaldi.phone_lists import names_near, read_placed_questions
from steps_py.kaldi.streams import Name, describe
from steps_py.kaldi.transitions import read_transition_model
from steps_py.kaldi.trees import read_tree
from steps_py.pipeline.corpus import Corpus
from steps_py.pipeline.lang import Lang, inspect_lang, placed_questions
from steps_py.pipeline.regression import check_trained_on
from steps_py.pipeline.summary import feature_faults
from steps_py.stats.usage import Usage, describe_loss, remedy_for

_MAX_LISTED_PHONES = 60


def check(
    data: str | Path,
    lang: str | Path,
    alignments: str | Path,
    settings: Settings | None = None,
    *,
    quick: bool = False,
) -> list[Finding]:
    """The errors, then the warnings and notes. With `quick`, no feature or alignment is read."""
    settings, findings, own = settings or Settings(), Findings(), Findings()
    phones, corpus = inspect_lang(Path(lang), findings), None
    # The archives can be read whatever is wrong with the lang folder, and need no sums by speaker.
    with suppress(StatetieError):
        light = replace(settings, method="mdl", centre_speakers=False)
        corpus = Corpus(Path(data), phones, Path(alignments), light, own)
    findings.extend(own.of(*SEVERITIES))
    if corpus and phones.topology and phones.names.names:
        corpus.check_settings(settings, findings)
    if not corpus:
        findings.add(
            NOTE, "The features and alignments were not read", "Check again once the errors are mended"
        )
    elif not quick:
        _check_archives(corpus, findings)
    if (tree := Path(alignments, "tree")).exists() and corpus:
        # A run does not read that tree, but convert-ali and decoding do.
        mismatches = check_model(tree, Path(alignments, "final.mdl"))
        findings.extend(replace(found, severity=WARNING) for found in mismatches)
    return findings.of(*SEVERITIES)


def check_model(tree: Name, model: Name) -> list[Finding]:
    """Whether a model of any kind was trained on this tree."""
    findings = Findings()
    nodes = findings.attempt(lambda: read_tree(tree), "Name a Kaldi tree")
    transitions = findings.attempt(lambda: read_transition_model(model), "Name a Kaldi model")
    if nodes and transitions:
        with findings.trying("Take both from one training folder"):
            place = f"{describe(model)} and {describe(tree)}"
            check_trained_on(transitions, nodes, names_near(tree, model), place)
    return findings.of(ERROR)


def _check_archives(corpus: Corpus, findings: Findings) -> None:
    hint = "Make those features or alignments again, and keep each with its own folder"
    earlier_error_count = len(findings.of(ERROR))
    stats, usage = corpus.accumulate_share(guard=lambda: findings.trying(hint))
    has_read_errors = len(findings.of(ERROR)) > earlier_error_count
    with findings.trying("Align again into an empty folder"):
        corpus.complete(usage)
    # After a read error the statistics are partial, and what they lack says nothing about the data.
    if stats and len(stats.contexts) and not has_read_errors:
        _check_phone_coverage(corpus.lang, stats, corpus.settings, findings)
        for cause, hint in feature_faults(stats.moments.sum(axis=0), stats.variance_floor):
            findings.add(WARNING, cause, hint)
    _check_losses(corpus, usage, findings)


def _check_losses(corpus: Corpus, usage: Usage, findings: Findings) -> None:
    utterances, max_lost = len(usage.all()), corpus.settings.max_lost
    fatal = usage.exceeds(max_lost)
    if not utterances:
        findings.add(ERROR, f"{corpus.data / 'feats.scp'} has no utterances", "Run steps/make_mfcc.sh")
    verdict = ""
    if fatal:
        verdict = f"; the losses together are above max_lost ({max_lost:g})"
        if usage.lost_share <= max_lost:
            verdict += f", with {usage.lost_frame_fraction:.1%} of the frames"
    for reason, lost in usage.lost.items():
        cause = f"{corpus.source}: of {utterances:,} utterances, {describe_loss(reason, lost)}{verdict}"
        findings.add(ERROR if fatal else WARNING, cause, remedy_for(reason))


def _check_phone_coverage(lang: Lang, stats: StateStats, settings: Settings, findings: Findings) -> None:
    names = lang.names
    frames = np.bincount(stats.values(settings.central_position), stats.occupancy)
    seen = set(np.flatnonzero(frames).tolist())

    def add_unseen(severity: str, cause: str, phones: list[int], hint: str) -> None:
        if phones:
            listing = shortened(strip_positions(names[phone] for phone in phones), _MAX_LISTED_PHONES)
            frame_counts = dict.fromkeys((names[phone] for phone in phones), 0.0)
            findings.extend([Finding(severity, f"{cause}: {listing}", hint, phones=frame_counts)])

    empty = sorted(phone for root in lang.roots if seen.isdisjoint(root.phones) for phone in root.phones)
    add_unseen(
        WARNING,
        "These phones are in roots without data, whose pdfs stay untrained",
        empty,
        "Add data, or in the dictionary put them on the line of a similar phone",
    )
    frames_at_any_position: dict[str, float] = {}
    for phone in sorted(seen):
        name = without_position(names[phone])
        frames_at_any_position[name] = frames_at_any_position.get(name, 0) + float(frames[phone])
    by_frames = sorted(frames_at_any_position.items(), key=lambda item: item[1])
    if rare := {name: round(count, 3) for name, count in by_frames if count < RARE_PHONE_FRAMES}:
        listing = shortened([f"{name} ({count:g})" for name, count in rare.items()], _MAX_LISTED_PHONES)
        cause = f"These phones have fewer than {RARE_PHONE_FRAMES} frames: {listing}"
        findings.extend([Finding(NOTE, cause, "A pdf needs about that many to train", phones=rare)])
    unseen = sorted(lang.topology.keys() - seen - set(empty))
    seen_elsewhere = [phone for phone in unseen if without_position(names[phone]) in frames_at_any_position]
    add_unseen(
        NOTE,
        "These phones have no data",
        sorted(set(unseen) - set(seen_elsewhere)),
        "They take the pdfs of others in their roots, which is usual for rare stresses and tones",
    )
    add_unseen(
        NOTE,
        "These phones have no data at some word positions",
        seen_elsewhere,
        "There they take the pdfs of their other positions",
    )
    with suppress(StatetieError):  # reported already
        extra = read_placed_questions(lang.folder / "phones" / "extra_questions.int", names)
        for place, phones in [*extra, *placed_questions(settings.questions, names)]:
            if lang.topology.keys() & set(phones) and {0, *seen}.isdisjoint(phones):
                cause = (
                    f"{place}: this question can never split this data, which lacks {names.listing(phones)}"
                )
                findings.add(NOTE, cause, "It does no harm")
