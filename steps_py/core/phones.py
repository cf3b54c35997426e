"""Phone names, for messages and for questions that users write."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

RARE_PHONE_FRAMES = 100

_POSITION_MARK = re.compile(r"_[BEIS]$")
_STRESS_MARK = re.compile(r"\d+$")
_KEEPS_LISTS_COMPLETE = ContextVar("keeps_lists_complete", default=False)


class PhoneNames:
    """The name of each phone id. An id without one is shown as its number."""

    def __init__(self, names: dict[int, str] | None = None, is_complete: bool = True) -> None:
        self.names = names or {}
        self.is_complete = is_complete
        """Whether a phone list may have only ids that are named here."""

    def __getitem__(self, phone: int) -> str:
        return self.names.get(phone, str(phone))

    def real_phones(self) -> dict[int, str]:
        """Without epsilon and the disambiguation symbols."""
        return {
            phone: name for phone, name in self.names.items() if phone and not re.fullmatch(r"#\d+", name)
        }

    def spoken_phones(self) -> set[int]:
        """Also without a grammar's symbols, such as #nonterm_bos."""
        return {phone for phone, name in self.real_phones().items() if not name.startswith("#")}

    def unlike(self, other: "PhoneNames") -> list[str]:
        """The phones that the two tables do not number alike. As in Kaldi, those with # are ignored."""
        differing = self.real_phones().items() ^ other.real_phones().items()
        return sorted({name for _, name in differing if not name.startswith("#")})

    def listing(self, phones: Iterable[int]) -> str:
        return shortened([self[phone] for phone in phones])

    def matching(self, wanted: str) -> list[int]:
        """The phone at any word position or, if there is none of that name, with any stress or tone."""
        real = self.real_phones()
        bare = {phone: without_position(name) for phone, name in real.items()}
        exact = [phone for phone in real if wanted in (real[phone], bare[phone])]
        return exact or [phone for phone in real if without_stress(bare[phone]) == wanted]


def without_position(name: str) -> str:
    return _POSITION_MARK.sub("", name)


def strip_positions(names: Iterable[str]) -> list[str]:
    """Return the distinct names that remain without their word positions."""
    return list(dict.fromkeys(map(without_position, names)))


def without_stress(name: str) -> str:
    return _STRESS_MARK.sub("", name)


@contextmanager
def keep_lists_complete(is_enabled: bool = True) -> Iterator[None]:
    """Within the block, `shortened` lists every name."""
    token = _KEEPS_LISTS_COMPLETE.set(is_enabled)
    try:
        yield
    finally:
        _KEEPS_LISTS_COMPLETE.reset(token)


def shortened(names: list[str], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    if _KEEPS_LISTS_COMPLETE.get():
        most = len(names)
    return " ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
