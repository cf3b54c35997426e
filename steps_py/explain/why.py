"""Weighs a node's questions again as growth did, to say why it split or did not."""

from pathlib import Path

import numpy as np

from steps_py.core.arrays import Bools, Ints
from steps_py.core.decision_tree import HOLE, DecisionTree, Leaf, Split
from steps_py.core.errors import StatetieError, located
from steps_py.core.files import fingerprint
from steps_py.core.phones import shortened
from steps_py.core.settings import Settings
from steps_py.core.statistics import LEAST_PRESENCE, StateStats
from steps_py.explain.subject import Subject
from steps_py.explain.wording import View, Wording
from steps_py.kaldi.questions import read_questions
from steps_py.kaldi.streams import Name, plain_file
from steps_py.stats.speakers import with_groups
from steps_py.tree.checks import check_questions, check_speakers
from steps_py.tree.criteria import criterion_for
from steps_py.tree.panel import Panel
from steps_py.tree.search import Candidate, Search, Stop


def why(subject: Subject, node: int, questions: Name | None = None, most: int = 5) -> View:
    """The `most` best questions at a node, and always the two best allowed and each rule's best refused.

    Without tree.json, only the pooled gains are known. `questions` replaces its questions.qst.
    """
    words, record = Wording(subject), subject.growth
    scope = words.scopes[subject.checked_node(node)]
    if subject.record_fault:
        raise subject.record_fault
    settings = record.settings if record else Settings("ml")
    view: View = words.node(node, scope) | {
        "states": words.states(scope),
        "method": record and settings.method,
    }
    view |= {
        "recorded": bool(record),
        "excludes_copies": bool(record and record.excludes_copies),
        "candidates": [],
    }
    if isinstance(here := subject.tree.nodes[node], Leaf):
        view["merged_with"] = [leaf for leaf in subject.leaves_of_pdf[here.pdf] if leaf != node]
    if record and not record.grown[node]:
        return view | {"verdict": "It only leads phones and pdf classes to their roots, as roots.int says."}

    questions = questions or (subject.folder / "questions.qst" if subject.folder else None)
    if not subject.stats or not questions:
        raise StatetieError(
            f"{subject.name}: why needs its statistics and questions; give --stats and --questions"
        )
    if record:
        _check_unchanged(record.inputs, treeacc=subject.stats_file, **{"questions.qst": questions})
        _check_unchanged(
            record.inputs, speaker_groups=settings.speaker_groups and Path(settings.speaker_groups)
        )
    stats, criterion = with_groups(subject.stats, settings.speaker_groups), criterion_for(settings)
    node_of_record = subject.node_of_record
    if view["excludes_copies"]:
        if not stats.originals:
            raise StatetieError(
                f"{subject.name} was grown without the copies of utt2uniq, but treeacc.originals is missing "
                "or stale; accumulate again"
            )
        stats = stats.originals
        node_of_record = subject.tree.leaves(stats.contexts)
    sets = read_questions(questions).sets
    with located(subject.name):
        check_speakers(stats, settings, criterion)
        check_questions(sets, stats.context_width)
    root_of_node = _roots(subject.tree, record.grown if record else [True] * len(subject.tree.nodes))
    root, root_of_record = int(root_of_node[node]), root_of_node[node_of_record]
    panel = Panel(stats, settings, root_of_record, int(root_of_node.max()) + 1)
    records = np.flatnonzero(_mark_subtree(subject.tree, node)[node_of_record])

    weighed = [
        (candidate.gain - search.judge.thresholds[root], search, candidate)
        for search in (panel.searches(criterion, sets, {}, None) if len(records) else [])
        for candidate in search.weigh_each(records, root)
    ]
    weighed.sort(key=lambda entry: -entry[0])
    listed = set(range(min(most, len(weighed))))
    for rule in (Stop.GAIN, Stop.MIN_COUNT, Stop.SPEAKERS):
        ranks = [
            rank for rank, (margin, _, each) in enumerate(weighed) if each.rule == rule and margin > -np.inf
        ]
        listed.update(
            ranks[:2] if rule == Stop.GAIN else (rank for rank in ranks[:1] if weighed[rank][0] > 0)
        )
    for _, search, candidate in (entry for rank, entry in enumerate(weighed) if rank in listed):
        view["candidates"].append(
            {
                "question": words.question(candidate.key, candidate.question, scope),
                "gain": round(candidate.gain, 3) if candidate.gain > -np.inf else None,
                "threshold": record and round(float(search.judge.thresholds[root]), 3),
                "frames": [round(candidate.yes_frames, 3), round(candidate.no_frames, 3)],
                "refused_by": _refusal(candidate, search, settings, stats, records, root_of_record == root),
                "asked": isinstance(here, Split)
                and (here.key, here.values) == (candidate.key, candidate.question),
            }
        )
    if not record:
        return view | {"verdict": _describe_unrecorded_node(view, len(records))}
    return view | {"verdict": _verdict(view, record.facts[node].stop, len(records))}


def _check_unchanged(inputs: dict[str, str], **files: Name | None) -> None:
    for role, name in files.items():
        if name and role in inputs and (path := plain_file(name)) and fingerprint(path) != inputs[role]:
            raise StatetieError(f"{path} is not the {role} that the tree was grown from")


def _roots(tree: DecisionTree, grown: list[bool]) -> Ints:
    """For each node, the number of the highest grown node above it."""
    roots, count = np.full(len(tree.nodes), HOLE), 0
    for index, node in enumerate(tree.nodes):
        if grown[index] and roots[index] == HOLE:
            roots[index], count = count, count + 1
        if not isinstance(node, Leaf):
            roots[[child for child in node.children if child != HOLE]] = roots[index]
    return roots


def _mark_subtree(tree: DecisionTree, top: int) -> Bools:
    return np.asarray(_roots(tree, [index == top for index in range(len(tree.nodes))]) == 0)


def _refusal(
    candidate: Candidate,
    search: Search,
    settings: Settings,
    stats: StateStats,
    records: Ints,
    in_root: Bools,
) -> str | None:
    if candidate.rule == Stop.SPEAKERS:
        assert stats.speakers
        sides = np.where(in_root, 2, 3)
        sides[records] = search.cuts.answer(candidate.key, candidate.question, records)
        frames = stats.speakers.occupancy(sides, 4)
        heard, present = frames[:3].sum(axis=0) >= LEAST_PRESENCE, frames[:2] >= LEAST_PRESENCE
        fewer = present[present.sum(axis=1).argmin()]
        missing = [
            name for name, lacking in zip(stats.speakers.names, heard & ~fewer, strict=True) if lacking
        ]
        return (
            f"quorum ({settings.speaker_share:g}): a side has {fewer.sum()} of {heard.sum()} speakers, "
            f"and lacks {shortened(missing, 4)}"
        )
    if candidate.rule == Stop.MIN_COUNT:
        return f"min_count ({settings.least_count:g})"
    return "folds: a side has data in only one" if candidate.gain == -np.inf else None


def _describe_unrecorded_node(view: View, record_count: int) -> str:
    """State only what the statistics show, since the method and its limits are unknown."""
    candidates = view["candidates"]
    if "question" in view:
        asked = next((candidate for candidate in candidates if candidate["asked"]), None)
        if not asked:
            return "It asks a question that is not among the best here."
        return f"It was split: its question gains {asked['gain']:,.1f}."
    if not record_count:
        return "It is a leaf, and these statistics have no data for it."
    if not candidates:
        return "It is a leaf, and none of these questions divides its contexts."
    return (
        f"It is a leaf; why growth stopped is unknown. Its best question gains {candidates[0]['gain']:,.1f}."
    )


def _verdict(view: View, stop: str | None, records: int) -> str:
    candidates = view["candidates"]
    worth = [each for each in candidates if each["gain"] is not None and each["gain"] > each["threshold"]]
    if "question" in view:
        if not (asked := next((each for each in candidates if each["asked"]), None)):
            return "It asks a question that is not among the best here; it may lead to roots, or be refined."
        refused = sum(each["refused_by"] is not None for each in candidates[: candidates.index(asked)])
        return (
            f"It was split: its question gains {asked['gain']:,.1f} against a threshold of "
            f"{asked['threshold']:,.1f}." + " Better ones were refused." * bool(refused)
        )
    if not records:
        return "It is a leaf, since it has no data."
    if stop == "not_split":
        return "It is a leaf, since roots.int says not-split."
    if not candidates:
        return "It is a leaf, since no question divides its contexts."
    if not worth:
        return "It is a leaf, since no question gains more than the threshold."
    if all(each["refused_by"] for each in worth):
        rules = dict.fromkeys(each["refused_by"].partition(":")[0] for each in worth)
        return f"It is a leaf, since each split worth having was refused, by {' or '.join(rules)}."
    if stop == "max_leaves":
        return "It is a leaf, since max_leaves was reached before its turn came."
    return f"It is a leaf, though a split would gain enough now; growth recorded that it stopped by {stop}."
