"""Pairs of words to evaluate by: rated ones, and homophones."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Floats, Ints
from steps_py.core.errors import StatetieError
from steps_py.core.text import split_fields
from steps_py.kaldi.streams import text_lines

ENGLISH_HOMOPHONES = Path(__file__).with_name("homophones.txt")


class WordPairs(NamedTuple):
    name: str
    words: list[tuple[str, str]]
    ratings: list[float]

    def covered(self, label_of_word: Mapping[str, int]) -> tuple[Ints, Floats]:
        """The labels and ratings of the pairs whose words both have a vector."""
        pairs = np.array([[label_of_word.get(word, -1) for word in pair] for pair in self.words]).reshape(
            -1, 2
        )
        known = (pairs >= 0).all(axis=1)
        return pairs[known], np.array(self.ratings)[known]


def read_pairs(path: Path, rated: bool) -> WordPairs:
    pairs = WordPairs(path.stem, [], [])
    for place, line in text_lines(path):
        fields = split_fields(line.lower())
        try:
            rating = float(fields[-1]) if rated else 0.0
        except ValueError:
            rating = math.nan
        if len(fields) != 2 + rated or not math.isfinite(rating):
            raise StatetieError(f"{place}: expected two words{' and a rating' * rated}, found {line[:60]!r}")
        pairs.words.append((fields[0], fields[1]))
        pairs.ratings.append(rating)
    if not pairs.words:
        raise StatetieError(f"{path}: no pairs of words")
    return pairs


def read_sets(paths: Sequence[Path]) -> Iterator[WordPairs]:
    """A folder stands for the .txt files in it."""
    for path in paths:
        if not (files := sorted(path.glob("*.txt")) if path.is_dir() else [path]):
            raise StatetieError(f"{path} holds no .txt file of rated pairs")
        yield from (read_pairs(file, rated=True) for file in files)
