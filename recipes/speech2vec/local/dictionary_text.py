"""The running text of Debian's dict-gcide and wordnet-base, as phrases of lower-case words."""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path

GCIDE, WORDNET = Path("/usr/share/dictd/gcide.dict.dz"), Path("/usr/share/wordnet")
_LONGEST_PHRASE = 20
# Pronunciations, etymologies and sources in brackets, authors of quotations, and parts of speech.
_APPARATUS = re.compile(
    r"\\[^\\\n]*\\|\[[^][]*\]|--[A-Z][\w. ]*|\b(?:[a-z]|adv|pl|imp|vb|pr|Syn|Note|See)[.:]"
)


def _entries() -> Iterator[str]:
    for paragraph in gzip.decompress(GCIDE.read_bytes()).decode("latin-1").split("\n\n"):
        # Accented letters are written in brackets too, so those of an etymology go in a second pass.
        yield _APPARATUS.sub(" ", re.sub(r"\[[^][\s]{1,6}\](?=\w)|(?<=\w)\[[^][\s]{1,6}\]", "", paragraph))
    for part in ("noun", "verb", "adj", "adv"):
        for line in (WORDNET / f"data.{part}").read_text("latin-1").splitlines():
            if not line.startswith(" "):
                fields, gloss = line.split("|", 1)
                fields = fields.split()
                names = " ".join(fields[4 : 4 + 2 * int(fields[3], 16) : 2])
                yield re.sub(r"\(\w+\)", "", names) + ";" + gloss


def utterances(words: int) -> Iterator[list[list[str]]]:
    """Whole entries, joined until they have this many words."""
    phrases, count = [], 0
    for entry in _entries():
        for clause in re.split(r"[.;:?!]", entry.lower().replace("'", "")):
            found = re.findall(r"[a-z]+", clause)
            phrases += [
                found[start : start + _LONGEST_PHRASE] for start in range(0, len(found), _LONGEST_PHRASE)
            ]
            count += len(found)
        if count >= words:
            yield phrases
            phrases, count = [], 0
