"""The stc mapping of two voices: shared questions, the shared tree, and the trees beneath it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from steps_py.core.decision_tree import DecisionTree, Leaf, Root, Split
from steps_py.core.errors import StatetieError, located
from steps_py.core.phones import strip_positions
from steps_py.core.settings import Settings
from steps_py.kaldi.phone_lists import read_phone_names
from steps_py.kaldi.questions import compile_questions
from steps_py.kaldi.trees import read_tree, write_tree
from steps_py.mapping.phonetics import features_of, guess_alphabet
from steps_py.mapping.settings import SIDES, MapSettings
from steps_py.mapping.shared_questions import SILENCE, SharedQuestions, phonetic_questions
from steps_py.pipeline.artifacts import describe_tree
from steps_py.pipeline.lang import named_questions
from steps_py.pipeline.summary import summarise
from steps_py.pipeline.voice import Heard, Voice
from steps_py.stats.storage import write_stats
from steps_py.tree.build import build_tree
from steps_py.tree.phone_clusters import PhoneClusters


class Phonetics:
    """The questions that two voices share, and which of their phones none of them places."""

    def __init__(self, voices: Sequence[Voice], settings: MapSettings) -> None:
        self.alphabets, features, own = [], [], []
        for side, voice in zip(SIDES, voices, strict=True):
            names = voice.lang.names
            speech = {phone: names[phone] for phone in voice.lang.topology if phone not in voice.silence}
            self.alphabets.append(getattr(settings, f"{side}_alphabet") or guess_alphabet(speech.values()))
            features.append({phone: features_of(name, self.alphabets[-1]) for phone, name in speech.items()})
            with located(f"shared_questions, {side}"):
                lists = {name: pair[side] for name, pair in (settings.shared_questions or {}).items()}
                own.append(named_questions(lists, names))
        self.questions: SharedQuestions = {
            f"{name} (own)": tuple(each[name] for each in own) for name in own[0]
        }
        self.questions |= phonetic_questions(features)
        self.unplaced = [
            [phone for phone in each if not each[phone] and not any(phone in s for s in sets.values())]
            for each, sets in zip(features, own, strict=True)
        ]
        self.unplaced_names = [
            strip_positions(voice.lang.names[phone] for phone in phones)
            for voice, phones in zip(voices, self.unplaced, strict=True)
        ]
        for side, voice, alphabet, each, phones in zip(
            SIDES, voices, self.alphabets, features, self.unplaced, strict=True
        ):
            if 2 * len(phones) >= len(each):
                raise StatetieError(
                    f"{voice.lang.folder / 'phones.txt'}: most phones cannot be read as {alphabet}: "
                    f"{voice.lang.names.listing(phones)}. Set {side}_alphabet, name them in "
                    "shared_questions, or use method kld"
                )
        self.questions[SILENCE] = tuple(voice.silence for voice in voices)


def read_shared_trees(folder: Path, voices: Sequence[Voice]) -> list[DecisionTree]:
    trees = []
    for side, voice in zip(SIDES, voices, strict=True):
        trees.append(read_tree(folder / side / "shared.tree"))
        if read_phone_names(folder / side / "phones.txt").unlike(voice.lang.names):
            raise StatetieError(
                f"{folder / side} was made for other phones than those of {voice.lang.folder}"
            )
    shapes = [[n if isinstance(n, Leaf) else (n.key, n.children) for n in tree.nodes] for tree in trees]
    plain = all(isinstance(node, Leaf | Split) for tree in trees for node in tree.nodes)
    if (
        shapes[0] != shapes[1]
        or not plain
        or {(t.context_width, t.central_position) for t in trees} != {(3, 1)}
    ):
        raise StatetieError(f"{folder}: input/shared.tree and output/shared.tree are not from one mapping")
    return trees


def grow_language_tree(shared: DecisionTree, voice: Voice, voice_stats: Heard, folder: Path) -> int:
    """Write the language's own MDL tree, each of whose pdfs lies in one shared leaf. Returns its size."""
    lang, stats, settings = voice.lang, voice_stats.by_triphone().without_speaker_sums(), Settings()
    stats = replace(stats, originals=stats.originals and stats.originals.without_speaker_sums())
    questions = compile_questions(
        PhoneClusters(stats, lang.sets).questions() + lang.extra_questions, lang.topology
    )
    roots = [Root(tuple(lang.topology))] * shared.num_pdfs
    tying = build_tree(
        stats, roots, questions.sets, lang.class_counts, settings, stub=shared, names=lang.names
    )
    write_tree(folder / "tree", tying.tree)
    write_stats(folder / "treeacc", stats)
    summary = summarise(tying, stats, lang.class_counts, settings, lang.names)
    describe_tree(folder, tying, stats, lang.names, settings, {}, summary)
    return summary.leaves
