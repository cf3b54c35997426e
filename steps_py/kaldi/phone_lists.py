"""The text files of a lang folder that list phones: names, sets, roots and maps."""

import logging
import re
from collections.abc import Iterable

from steps_py.core.decision_tree import Root, ValueSet
from steps_py.core.errors import StatetieError
from steps_py.core.limits import MAX_PHONE_ID
from steps_py.core.phones import PhoneNames
from steps_py.core.text import encode_text
from steps_py.kaldi.streams import Name, describe, open_output, plain_file, text_lines
from steps_py.kaldi.tables import read_keyed_lines

log = logging.getLogger(__name__)


def parse_ids(words: Iterable[str], place: str, least: int = 1) -> ValueSet:
    ids = []
    for word in words:
        if not re.fullmatch(r"[0-9]{1,9}", word) or not least <= int(word) <= MAX_PHONE_ID:
            raise StatetieError(
                f"{place}: expected an id from {least} to {MAX_PHONE_ID}, found {word[:40]!r}"
            )
        ids.append(int(word))
    return tuple(ids)


def parse_id_list(text: str, place: str, least: int = 1) -> ValueSet:
    """Ids with colons between them, as in context_indep.csl."""
    return parse_ids(text.replace(":", " ").split(), place, least)


def read_phone_names(name: Name) -> PhoneNames:
    names: dict[int, str] = {}
    for symbol, (place, number) in read_keyed_lines(name).items():
        (phone,) = parse_ids([number], place, least=0)
        if names.setdefault(phone, symbol) != symbol:
            raise StatetieError(f"{place}: {symbol} has the id of {names[phone]}")
    if not any(names):
        raise StatetieError(f"{describe(name)}: no phones")
    return PhoneNames(names)


def names_near(*files: Name) -> PhoneNames:
    """The names from the first of these files that lies in a lang or model folder with a phones.txt."""
    for path in filter(None, map(plain_file, files)):
        folder = path.parent.parent if path.parent.name == "phones" else path.parent
        if (folder / "phones.txt").exists():
            return read_phone_names(folder / "phones.txt")
    return PhoneNames()


def find_display_names(*files: Name) -> PhoneNames:
    """As `names_near`, for programs that Kaldi runs without a phone table, so that it cannot stop them."""
    try:
        return PhoneNames(names_near(*files).names, is_complete=False)
    except StatetieError as error:
        log.warning("phones are shown by id: %s", error)
        return PhoneNames()


def write_phone_names(name: Name, names: PhoneNames) -> None:
    with open_output(name) as stream:
        stream.write(encode_text("".join(f"{symbol} {phone}\n" for phone, symbol in names.names.items())))


def _new_phones(words: list[str], place: str, seen: set[int], names: PhoneNames, least: int = 1) -> ValueSet:
    phones = parse_ids(words, place, least)
    for phone in phones:
        if phone in seen:
            raise StatetieError(f"{place}: phone {names[phone]} is listed twice")
        if names.is_complete and names.names and phone and phone not in names.names:
            raise StatetieError(f"{place}: phone id {phone} is not in phones.txt")
        seen.add(phone)
    return tuple(sorted(phones))


def read_question_sets(name: Name, names: PhoneNames) -> list[ValueSet]:
    """A set of phones a line. 0 stands for the edge of the utterance."""
    return [phones for _, phones in read_placed_questions(name, names)]


def read_placed_questions(name: Name, names: PhoneNames) -> list[tuple[str, ValueSet]]:
    """Each after its file and line."""
    lines = text_lines(name)
    return [(place, _new_phones(line.split(), place, set(), names, least=0)) for place, line in lines]


def read_disjoint_sets(name: Name, names: PhoneNames) -> list[ValueSet]:
    seen: set[int] = set()
    sets = [_new_phones(line.split(), place, seen, names) for place, line in text_lines(name)]
    if not sets:
        raise StatetieError(f"{describe(name)}: no phone sets")
    return sets


def write_sets(name: Name, sets: Iterable[ValueSet]) -> None:
    with open_output(name) as stream:
        stream.write("".join(" ".join(map(str, phones)) + " \n" for phones in sets).encode())


def read_roots(name: Name, names: PhoneNames | None = None) -> list[Root]:
    """Read a roots.int file. `names` only serve its error messages."""
    seen: set[int] = set()
    roots = []
    for place, line in text_lines(name):
        words = line.split()
        if (
            len(words) < 3
            or words[0] not in ("shared", "not-shared")
            or words[1] not in ("split", "not-split")
        ):
            raise StatetieError(
                f"{place}: expected shared or not-shared, then split or not-split, then phone ids; "
                f"found {' '.join(words[:3])[:60]!r}"
            )
        phones = _new_phones(words[2:], place, seen, names or PhoneNames())
        roots.append(Root(phones, words[0] == "shared", words[1] == "split"))
    if not roots:
        raise StatetieError(f"{describe(name)}: no roots")
    return roots


def read_phone_map(name: Name) -> dict[int, int]:
    mapping: dict[int, int] = {}
    for old, (place, new) in read_keyed_lines(name).items():
        old_id, new_id = parse_ids([old, new], place)
        mapping[old_id] = new_id
    return mapping
