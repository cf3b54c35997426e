"""Questions with one name, and a set of phones in each of two languages."""

from collections.abc import Mapping, Sequence

from steps_py.core.decision_tree import ValueSet

SILENCE = "silence"
SharedQuestions = dict[str, tuple[ValueSet, ...]]

_BROAD_CLASSES = {
    "": set[str](),
    "vowel": {"+syl", "-cons"},
    "consonant": {"-syl"},
    "sonorant consonant": {"-syl", "+son"},
    "stop": {"-son", "-cont"},
    "fricative": {"-son", "+cont"},
}


def phonetic_questions(features: Sequence[Mapping[int, frozenset[str]]]) -> SharedQuestions:
    """Each broad class, alone and with each feature, where both languages have such a phone.

    `features` has each language's by phone. Of questions with the same answers, the plainest stays.
    """
    known = sorted({feature for language in features for each in language.values() for feature in each})
    wanted = {name: needs for name, needs in _BROAD_CLASSES.items() if name}
    for name, needs in _BROAD_CLASSES.items():
        wanted |= {f"{feature} {name}".strip(): needs | {feature} for feature in known}
    names: dict[tuple[ValueSet, ...], str] = {}
    for name, needs in wanted.items():
        sets = tuple(tuple(phone for phone in sorted(each) if needs <= each[phone]) for each in features)
        if all(sets):
            names.setdefault(sets, name)
    return {name: sets for sets, name in names.items()}
