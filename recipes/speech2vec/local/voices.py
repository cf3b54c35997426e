"""Flite's and eSpeak NG's voices through their libraries, which alone tell when each word is said."""

from ctypes import (
    CDLL,
    CFUNCTYPE,
    POINTER,
    RTLD_GLOBAL,
    Structure,
    c_char,
    c_char_p,
    c_float,
    c_int,
    c_short,
    c_size_t,
    c_void_p,
)
from functools import cache
from itertools import accumulate, takewhile
from typing import NamedTuple

import numpy as np


class Speech(NamedTuple):
    """Times are in seconds."""

    samples: np.ndarray
    sample_rate: int
    words: list[tuple[str, float, float]]


class _Wave(Structure):
    _fields_ = [
        ("type", c_char_p),
        ("sample_rate", c_int),
        ("count", c_int),
        ("channels", c_int),
        ("samples", POINTER(c_short)),
    ]


@cache
def _flite_library() -> CDLL:
    library = CDLL("libflite.so.1", RTLD_GLOBAL)
    for name, result, *arguments in (
        ("flite_synth_text", c_void_p, c_char_p, c_void_p),
        ("utt_wave", POINTER(_Wave), c_void_p),
        ("utt_relation", c_void_p, c_void_p, c_char_p),
        ("relation_head", c_void_p, c_void_p),
        ("item_next", c_void_p, c_void_p),
        ("ffeature_string", c_char_p, c_void_p, c_char_p),
        ("ffeature_float", c_float, c_void_p, c_char_p),
        ("feat_set_float", None, c_void_p, c_char_p, c_float),
        ("delete_utterance", None, c_void_p),
    ):
        getattr(library, name).restype, getattr(library, name).argtypes = result, arguments
    library.flite_init()
    return library


@cache
def _flite_voice(name: str) -> int:
    register = getattr(CDLL(f"libflite_cmu_us_{name}.so.1"), f"register_cmu_us_{name}")
    register.restype = c_void_p
    return register(None)


def flite(name: str, words: list[str], pace: float) -> Speech:
    library, voice = _flite_library(), _flite_voice(name)
    features = c_void_p.from_address(voice + 8)  # the second field of a cst_voice
    library.feat_set_float(features, b"duration_stretch", 1 / pace)
    utterance = library.flite_synth_text(" ".join(words).encode(), voice)
    timed, item = [], library.relation_head(library.utt_relation(utterance, b"Word"))
    while item:
        start = library.ffeature_float(item, b"R:SylStructure.daughter1.daughter1.R:Segment.p.end")
        end = library.ffeature_float(item, b"R:SylStructure.daughtern.daughtern.end")
        timed.append((library.ffeature_string(item, b"name").decode(), start, end))
        item = library.item_next(item)
    wave = library.utt_wave(utterance).contents
    speech = Speech(np.ctypeslib.as_array(wave.samples, (wave.count,)).copy(), wave.sample_rate, timed)
    library.delete_utterance(utterance)
    return speech


class _Event(Structure):
    _fields_ = [
        *((name, c_int) for name in ("type", "message", "text_position", "length", "milliseconds", "sample")),
        ("user_data", c_void_p),
        ("name", c_char * 8),
    ]


_WORD, _PHONEME, _SYNCHRONOUS, _RATE, _USUAL_WORDS_A_MINUTE = 1, 7, 2, 1, 190
_GAP = " | "  # or it would say "of the" as one word
_heard: list[np.ndarray] = []
_events: list[tuple[int, int, float, bytes]] = []


@CFUNCTYPE(c_int, POINTER(c_short), c_int, POINTER(_Event))
def _listen(samples, count, events):
    if count:
        _heard.append(np.ctypeslib.as_array(samples, (count,)).copy())
    for event in events:
        if not event.type:
            return 0
        _events.append((event.type, event.text_position, event.milliseconds / 1000, event.name))


@cache
def _espeak_library() -> tuple[CDLL, int]:
    library = CDLL("libespeak-ng.so.1")
    sample_rate = library.espeak_Initialize(_SYNCHRONOUS, 20_000, None, 1)  # 1 asks for phoneme events
    library.espeak_SetSynthCallback(_listen)
    return library, sample_rate


def espeak(name: str, words: list[str], pace: float) -> Speech:
    (library, sample_rate), text = _espeak_library(), _GAP.join(words).encode()
    if getattr(library, "voice", None) != name:
        if library.espeak_SetVoiceByName(name.encode()):
            raise ValueError(f"eSpeak NG has no voice {name}")
        library.voice = name
    library.espeak_SetParameter(_RATE, round(_USUAL_WORDS_A_MINUTE * pace), 0)
    _heard.clear()
    _events.clear()
    library.espeak_Synth(text, c_size_t(len(text) + 1), 0, 1, 0, 1, None, None)
    word_at = dict(zip(accumulate((len(word) + len(_GAP) for word in words), initial=1), words, strict=False))
    starts = [
        (word_at.pop(place), time) for kind, place, time, _ in _events if kind == _WORD and place in word_at
    ]
    phonemes = [(time, name) for kind, _, time, name in _events if kind == _PHONEME]
    *_, (last, _) = takewhile(lambda phoneme: phoneme[1].startswith(b"_"), reversed(phonemes))
    ends = [*(time for _, time in starts[1:]), last]
    timed = [(word, start, end) for (word, start), end in zip(starts, ends, strict=True)]
    return Speech(np.concatenate(_heard), sample_rate, timed)
