"""What a lang folder says about phones, and the questions that come from it and from the user."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from steps_py.core.decision_tree import Root, ValueSet
from steps_py.core.errors import StatetieError
from steps_py.core.files import read_text
from steps_py.core.findings import ERROR, WARNING, Finding, Findings
from steps_py.core.phones import PhoneNames
from steps_py.core.text import split_fields
from steps_py.kaldi.phone_lists import (
    parse_id_list,
    read_disjoint_sets,
    read_phone_names,
    read_placed_questions,
    read_roots,
)
from steps_py.kaldi.topology import Topology, pdf_class_counts, read_topology_file
from steps_py.pipeline.config_file import PlacedWord

_MEND = "Mend that, or make the folder again with utils/prepare_lang.sh"


@dataclass(frozen=True)
class Lang:
    """The parts of a lang folder that tree building needs."""

    folder: Path
    names: PhoneNames
    topology: Topology
    roots: list[Root]
    sets: list[ValueSet]
    extra_questions: list[ValueSet]
    context_independent: ValueSet

    @property
    def class_counts(self) -> dict[int, int]:
        return pdf_class_counts(self.topology)


def read_lang(folder: str | Path) -> Lang:
    """Read a lang folder, and check that its files cover the same phones."""
    findings = Findings()
    lang = inspect_lang(Path(folder), findings)
    findings.require()
    return lang


def inspect_lang(folder: Path, findings: Findings) -> Lang:
    """What cannot be read is left empty."""
    topo, lists = folder / "topo", folder / "phones"
    names = findings.attempt(lambda: read_phone_names(folder / "phones.txt"), _MEND) or PhoneNames()
    topology = findings.attempt(lambda: read_topology_file(topo), _MEND) or {}
    roots = findings.attempt(lambda: read_roots(lists / "roots.int", names), _MEND) or []
    sets = findings.attempt(lambda: read_disjoint_sets(lists / "sets.int", names), _MEND) or []
    extra = findings.attempt(lambda: read_placed_questions(lists / "extra_questions.int", names), _MEND) or []
    alone_file = lists / "context_indep.csl"
    alone = findings.attempt(lambda: parse_id_list(read_text(alone_file), str(alone_file)), _MEND) or ()
    if topology:
        if roots and (mismatch := roots_mismatch(roots, topology, names)):
            findings.add(ERROR, f"{lists / 'roots.int'} and {topo}: {mismatch}", _MEND)
        ordinary = names.spoken_phones()
        rooted = {phone for root in roots for phone in root.phones}
        for place, strays, fault in (
            (folder / "phones.txt", ordinary - topology.keys() - rooted, "have neither an HMM nor a root"),
            (lists / "sets.int", topology.keys() - set().union(*sets) if sets else set(), "are in no set"),
            (alone_file, set(alone) - topology.keys(), "have no HMM"),
        ):
            if strays:
                findings.add(
                    WARNING, f"{place}: these phones {fault}: {names.listing(sorted(strays))}", _MEND
                )
        findings.extend(idle_questions(extra, topology, names))
    return Lang(folder, names, topology, roots, sets, [phones for _, phones in extra], alone)


def idle_questions(
    questions: Iterable[tuple[str, ValueSet]], topology: Topology, names: PhoneNames
) -> Iterator[Finding]:
    """Those that no data could make useful. Each comes after its place."""
    for place, phones in questions:
        held = topology.keys() & set(phones)
        if not held and 0 not in phones:
            cause = f"none of its phones has an HMM ({names.listing(phones)})"
        elif len(held) == len(topology):
            cause = "it holds every phone"
        else:
            continue
        yield Finding(WARNING, f"{place}: this question can never split phones: {cause}", "Mend or remove it")


def roots_mismatch(roots: Sequence[Root], topology: Topology, names: PhoneNames) -> str | None:
    rooted = {phone for root in roots for phone in root.phones}
    if missing := sorted(topology.keys() - rooted):
        return f"these phones have an HMM but no root: {names.listing(missing)}"
    if missing := sorted(rooted - topology.keys()):
        return f"these phones have a root but no HMM: {names.listing(missing)}"
    return None


def named_questions(questions: Mapping[str, Sequence[str]] | None, names: PhoneNames) -> dict[str, ValueSet]:
    """The `questions` setting, with ids for names."""
    if questions and not names.names:
        raise StatetieError(
            "the settings name phones, but neither the lang nor the output folder has a phones.txt"
        )
    sets = {}
    for question, words in (questions or {}).items():
        phones: set[int] = set()
        for word in split_fields(words) if isinstance(words, str) else words:
            if not (matches := names.matching(word)):
                place = f"{word.place}: " if isinstance(word, PlacedWord) else ""
                raise StatetieError(f"{place}question {question} names {word}, which is not in phones.txt")
            phones.update(matches)
        if not phones:
            raise StatetieError(f"question {question} names no phones")
        sets[question] = tuple(sorted(phones))
    return sets


def placed_questions(
    questions: Mapping[str, Sequence[str]] | None, names: PhoneNames
) -> list[tuple[str, ValueSet]]:
    """The `questions` setting, each after the place where it was written."""
    return [
        (getattr(words[0], "place", f"question {name}"), phones)
        for (name, phones), words in zip(
            named_questions(questions, names).items(), (questions or {}).values(), strict=True
        )
    ]
