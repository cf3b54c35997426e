"""Compiled questions, the questions.qst files of recipes."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from steps_py.core.decision_tree import Questions, ValueSet, pdf_class_questions
from steps_py.core.limits import MAX_CONTEXT_WIDTH, MAX_PHONE_ID
from steps_py.core.statistics import PDF_CLASS
from steps_py.kaldi.reader import Reader, open_object
from steps_py.kaldi.streams import Name
from steps_py.kaldi.topology import Topology, pdf_class_counts
from steps_py.kaldi.writer import create_object

_SIDES = 2


class CompiledQuestions(NamedTuple):
    sets: Questions
    refine_passes: dict[int, int]
    """For each key, how often single values may change sides once the best set is found."""


def compile_questions(
    phone_sets: Iterable[ValueSet], topology: Topology, context_width: int = 3, refine_passes: int = 0
) -> CompiledQuestions:
    """Ask about each set at every window position, and about each prefix of the pdf classes."""
    ordered = sorted({tuple(sorted(phones)) for phones in phone_sets})
    classes = max(pdf_class_counts(topology).values())
    sets: Questions = {PDF_CLASS: pdf_class_questions(classes)}
    sets |= dict.fromkeys(range(context_width), ordered)
    return CompiledQuestions(sets, dict.fromkeys(sets, refine_passes))


def read_value_set(reader: Reader) -> ValueSet:
    values = _as_set(reader.integer_array().tobytes())
    if values and not 0 <= values[0] <= values[-1] <= MAX_PHONE_ID:
        raise reader.error(f"a question holds a value outside 0 to {MAX_PHONE_ID}")
    return values


@lru_cache(maxsize=1024)  # a tree repeats a few long ones
def _as_set(packed: bytes) -> ValueSet:
    return tuple(sorted(set(memoryview(packed).cast("i"))))


def read_questions(name: Name) -> CompiledQuestions:
    questions = CompiledQuestions({}, {})
    with open_object(name) as reader:
        reader.expect("<Questions>")
        while reader.expect("<Key>", "</Questions>") == "<Key>":
            key = reader.integer("a key", PDF_CLASS, MAX_CONTEXT_WIDTH - 1)
            reader.expect("<QuestionsForKey>")
            count = reader.integer("the number of questions", 0)
            questions.sets[key] = [read_value_set(reader) for _ in range(count)]
            reader.expect("<RefineClustersOptions>")
            questions.refine_passes[key] = reader.integer()
            reader.integer()
            reader.expect("</RefineClustersOptions>")
            reader.expect("</QuestionsForKey>")
    return questions


def write_questions(name: Name, questions: CompiledQuestions, binary: bool = True) -> None:
    with create_object(name, binary) as writer:
        writer.token("<Questions>")
        for key, sets in sorted(questions.sets.items()):
            writer.token("<Key>")
            writer.integer(key)
            writer.token("<QuestionsForKey>")
            writer.integer(len(sets))
            for values in sets:
                writer.integers(values)
            writer.token("<RefineClustersOptions>")
            writer.integer(questions.refine_passes[key])
            writer.integer(_SIDES)
            writer.token("</RefineClustersOptions>")
            writer.token("</QuestionsForKey>")
        writer.token("</Questions>")
