"""Phonetic features of phones, from their names in IPA, ARPAbet or X-SAMPA. panphon has the tables."""

import codecs
import locale
import re
import sys
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from steps_py.core.phones import without_position, without_stress

ALPHABETS = ("ipa", "arpabet", "xsampa")

_ARPABET_PAIRS = """AA:ɑ AE:æ AH:ʌ AO:ɔ AW:aʊ AX:ə AXR:ɚ AY:aɪ EH:ɛ ER:ɝ EY:eɪ IH:ɪ IX:ɨ IY:i OW:oʊ OY:ɔɪ UH:ʊ
    UW:u UX:ʉ B:b CH:tʃ D:d DH:ð DX:ɾ EL:l̩ EM:m̩ EN:n̩ F:f G:ɡ HH:h HV:ɦ JH:dʒ K:k L:l M:m N:n NG:ŋ NX:ɾ̃ P:p
    Q:ʔ R:ɹ S:s SH:ʃ T:t TH:θ V:v W:w WH:ʍ Y:j Z:z ZH:ʒ"""
_ARPABET = dict(pair.split(":") for pair in _ARPABET_PAIRS.split())
# Spellings that lexicons use and panphon does not, and marks of stress, tone and syllables.
_RESPELLINGS = str.maketrans(
    {"ɚ": "ə˞", "ɝ": "ɜ˞", "ᵻ": "ɨ", "ᵿ": "ʉ", "g": "ɡ", ":": "ː", "ʧ": "tʃ", "ʤ": "dʒ", "ʦ": "ts", "ʣ": "dz"}
    | dict.fromkeys("ˈˌˑ'\"%._0123456789˥˦˧˨˩¹²³⁴⁵\u0300\u0301\u0302\u0304\u030c\u035c\u0361", "")
)
_TIE = "\u0361"


@contextmanager
def _use_utf8_locale() -> Iterator[None]:
    """panphon opens its UTF-8 tables without naming an encoding, so `LC_CTYPE` decides."""
    previous = locale.setlocale(locale.LC_CTYPE)
    if codecs.lookup(locale.getpreferredencoding(False)).name != "utf-8":
        locale.setlocale(locale.LC_CTYPE, "UTF-8" if sys.platform == "darwin" else "C.UTF-8")
    try:
        yield
    finally:
        locale.setlocale(locale.LC_CTYPE, previous)


@cache
def _panphon() -> tuple[Any, Any]:
    with _use_utf8_locale():
        from panphon import FeatureTable
        from panphon.xsampa import XSampa

        return FeatureTable(), XSampa()


def guess_alphabet(names: Collection[str]) -> str:
    """Names of one small letter mean much the same in IPA and X-SAMPA, so only the others decide."""
    bases = {without_stress(without_position(name)) for name in names}
    known = [base for base in bases if base.upper() in _ARPABET]
    if 2 * len(known) > len(bases) and sum(len(base) > 1 for base in known) >= min(3, len(bases) // 2):
        return "arpabet"
    return "xsampa" if all(base.isascii() for base in bases) else "ipa"


def features_of(name: str, alphabet: str) -> frozenset[str]:
    """Such as +voi and -nas, those of its first segment. Empty if the name cannot be read."""
    table = _panphon()[0]
    ipa = unicodedata.normalize("NFD", _as_ipa(without_position(name), alphabet)).translate(_RESPELLINGS)
    segments = table.ipa_segs(ipa)
    if not segments or "".join(segments) != ipa:
        return frozenset()
    if len(segments) > 1 and table.seg_known(affricate := _TIE.join(segments[:2])):
        segments[:2] = [affricate]
    first = table.fts(segments[0])
    features = {f"{'+' if value > 0 else '-'}{feature}" for feature, value in first.items() if value}
    if len(segments) > 2 and "+syl" not in features:
        return frozenset()  # a word such as SIL or noise: nearly every letter is some sound
    if len(segments) > 1 and "+syl" in features:
        features.add("diphthong")
    return frozenset(features)


def _as_ipa(name: str, alphabet: str) -> str:
    if alphabet == "arpabet":
        name = name.upper()
        return "ə" if name == "AH0" else _ARPABET.get(name.rstrip("0123456789"), "")
    if alphabet == "xsampa":
        xsampa = _panphon()[1]
        name = re.sub(r"_?[\"%]|_[1-9]$|(?<=[^_])[0-9]$", "", name)
        return "" if xsampa.xs_regex.sub("", name) else str(xsampa.convert(name))
    return name
