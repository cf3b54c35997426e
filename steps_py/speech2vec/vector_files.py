"""Word vectors as a Kaldi archive and in word2vec's text format."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from steps_py.core.arrays import Floats
from steps_py.core.errors import StatetieError
from steps_py.core.files import whole_file
from steps_py.core.text import encode_text
from steps_py.kaldi.matrices import read_vector
from steps_py.kaldi.reader import BINARY_HEADER
from steps_py.kaldi.tables import read_table
from steps_py.kaldi.writer import Writer
from steps_py.speech2vec.measures import units

VECTOR_FILES = ARCHIVE, TEXT = "vectors.ark", "vectors.txt"


def write_vectors(folder: Path, words: Sequence[str], vectors: Floats) -> None:
    with whole_file(folder / ARCHIVE) as archive, whole_file(folder / TEXT) as text:
        writer, row = Writer(archive, binary=True), " %.9g" * vectors.shape[1] + "\n"
        text.write(b"%d %d\n" % vectors.shape)
        for word, vector in zip(words, vectors, strict=True):
            writer.token(word)
            archive.write(BINARY_HEADER)
            writer.vector(vector)
            text.write(encode_text(word + row % tuple(vector.tolist())))


def nearest_words(folder: Path, word: str, count: int) -> list[tuple[str, float]]:
    entries = dict(read_table(folder / ARCHIVE, read_vector))
    if len({len(vector) for vector in entries.values()}) != 1:
        raise StatetieError(f"{folder / ARCHIVE}: expected vectors of one size")
    words, by_case = list(entries), {each.lower(): each for each in reversed(entries)}
    if not (known := word if word in entries else by_case.get(word.lower())):
        close = " ".join(by_case[each] for each in get_close_matches(word.lower(), by_case))
        raise StatetieError(
            f"{folder / ARCHIVE} has no vector for {word}" + f"; it has {close}" * bool(close)
        )
    vectors = units(np.array(list(entries.values())))
    cosines = vectors @ vectors[words.index(known)]
    order = np.argsort(-cosines, kind="stable")[: count + 1]
    return [(words[row], float(cosines[row])) for row in order if words[row] != known][:count]
