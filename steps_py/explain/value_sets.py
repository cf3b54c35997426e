"""Sets of phones or pdf classes as the bits of an integer, and short ways to write them."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby

from steps_py.core.decision_tree import HOLE, Split, Table, ValueSet
from steps_py.core.phones import PhoneNames, shortened, without_position

_MOST_WORDS = 14
_EXCEPTION_COST = 2  # words, for "all but"


def mask_of(values: Iterable[int]) -> int:
    return sum(1 << value for value in set(values))


_question_mask = lru_cache(maxsize=4096)(mask_of)


@lru_cache(maxsize=4096)
def members(mask: int) -> ValueSet:
    return tuple(value for value, bit in enumerate(reversed(f"{mask:b}")) if bit == "1")


def branches(node: Split | Table) -> Iterator[tuple[int, int]]:
    """Each child, and the values that lead there."""
    if isinstance(node, Split):
        yes = _question_mask(node.values)
        return zip(node.children, (yes, ~yes), strict=True)
    return ((child, 1 << value) for value, child in enumerate(node.children) if child != HOLE)


def ranges(values: ValueSet) -> list[str]:
    """Such as 1 2 5-9."""
    words = []
    for _, run in groupby(enumerate(values), lambda pair: pair[1] - pair[0]):
        numbers = [str(value) for _, value in run]
        words += numbers if len(numbers) < 4 else [f"{numbers[0]}-{numbers[-1]}"]
    return words


class Shorthand:
    """AA1 is that phone at every word position, AA at every stress too, and *_B every phone's start."""

    def __init__(self, names: PhoneNames, phones: int, base_names: Mapping[int, str]) -> None:
        """`base_names` omit the stress of those phones that have one."""
        self._names, self._phones = names, phones
        self._texts: dict[tuple[int, int], str] = {}
        groups: dict[str, int] = {}
        bare_names = {without_position(name) for name in names.names.values()}
        for phone in members(phones) if names.names else ():
            bare = without_position(names[phone])
            base = base_names.get(phone, bare)
            position, stress = names[phone].removeprefix(bare), bare.removeprefix(base)
            labels = [base if base not in bare_names else "", bare]
            labels += [f"*{mark}" for mark in (position, stress, stress + position) if mark]
            labels += [f"{base}*{position}"] * bool(stress and position)
            for label in filter(None, labels):
                groups[label] = groups.get(label, 0) | 1 << phone
        self._groups = sorted(groups.items(), key=lambda group: -group[1].bit_count())

    def __call__(self, mask: int, among: int | None = None) -> str:
        """`among` are the phones that are possible at all, of which the text need only tell these."""
        among = self._phones if among is None else among
        key = mask & among, among
        if key not in self._texts:
            self._texts[key] = self._text(*key)
        return self._texts[key]

    def _text(self, mask: int, among: int) -> str:
        inside = self._words(mask, among)
        options = [(len(inside), shortened(inside, _MOST_WORDS) or "none")]
        for label, group in [("all", among), *self._groups] if len(inside) > _EXCEPTION_COST else ():
            if not mask & ~group:
                outside = self._words(among & group & ~mask, among & group)
                exceptions = f" but {shortened(outside, _MOST_WORDS)}" * bool(outside)
                options.append((len(outside) + _EXCEPTION_COST, label + exceptions))
        return min(options, key=lambda option: option[0])[1]

    def _words(self, mask: int, among: int) -> list[str]:
        if not self._names.names:
            return ranges(members(mask))
        words, left = [], mask
        for label, group in self._groups:
            held = group & among
            if held & left and not held & ~mask and held.bit_count() > 1:
                words.append((held & -held, label))
                left &= ~held
        words += [(1 << phone, self._names[phone]) for phone in members(left)]
        return [label for _, label in sorted(words)]
