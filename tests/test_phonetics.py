"""Reading phone names, and the divergence between Gaussians."""

import numpy as np
import pytest

from steps_py.mapping.divergence import nearest, symmetric_divergence
from steps_py.mapping.phonetics import features_of, guess_alphabet
from steps_py.mapping.shared_questions import phonetic_questions


@pytest.mark.parametrize(
    ("ipa", "arpabet", "xsampa", "some_features"),
    [
        ("tʃ_B", "CH_B", "tS_B", "+delrel -voi -son"),
        ("d͡ʒ", "jh", "dZ", "+delrel +voi"),
        ("ŋ_E", "NG_E", "N_E", "+nas +back"),
        ("ˈɑ_I", "AA1_I", 'A_"_I', "+syl +lo +back"),
        ("ˌaɪ", "AY2_S", "aI1_S", "diphthong +lo"),
        ("ə", "AH0", "@", "+syl -hi -lo"),
        ("ɝ", "ER1", "3`", "+syl"),
        ("g", "G", "g", "-cont +voi +back"),
        ("ɾ", "DX", "4_I", "+cor +son"),
        ("í", "IY", "i_1", "+syl +hi -back"),
    ],
)
def test_one_phone_in_three_alphabets(ipa, arpabet, xsampa, some_features):
    found = features_of(ipa, "ipa")
    assert found == features_of(arpabet, "arpabet") == features_of(xsampa, "xsampa")
    assert found >= set(some_features.split())


@pytest.mark.parametrize("name", ["ç", "ã", "aː", "tʰ", "n̩", "ts", "ᵻ", "ɑːɹ", "β", "rr"])
def test_ipa_as_lexicons_write_it(name):
    assert features_of(name, "ipa")


@pytest.mark.parametrize("alphabet", ["ipa", "arpabet", "xsampa"])
@pytest.mark.parametrize("name", ["<noise>", "SIL", "NSN_S", "+", "汉"])
def test_what_is_no_phone_has_no_features(name, alphabet):
    assert not features_of(name, alphabet)


@pytest.mark.parametrize(
    ("names", "alphabet"),
    [
        ("AA1_B IY0_E SH_I N_B T_S", "arpabet"),
        ("aa iy sh n t y", "arpabet"),
        ("a_B e i o u p t k b d g m n s l r tS N J", "xsampa"),
        ("a e i p t k b d f m n s l r ʃ", "ipa"),
    ],
)
def test_the_alphabet_is_recognised(names, alphabet):
    assert guess_alphabet(names.split()) == alphabet


def test_questions_are_those_that_both_languages_answer():
    features = [
        {1 + i: features_of(name, "ipa") for i, name in enumerate(names)} for names in ("amtl", "sniu")
    ]
    questions = phonetic_questions(features)
    assert questions["vowel"] == ((1,), (3, 4)) and questions["+nas"] == ((2,), (2,))
    assert "+lat" not in questions and "stop" not in questions and "fricative" not in questions


def test_the_worked_divergence():
    assert symmetric_divergence(np.array([[1.0, 0, 1]]), np.array([[3.0, 3, 15]])) == pytest.approx(1.75)


def test_nearest_against_the_formula():
    generator = np.random.default_rng(4)
    (m1, m2), (v1, v2) = generator.normal(size=(2, 300, 3)), generator.uniform(0.2, 3, (2, 300, 3))
    slow = [
        (v / v2 + v2 / v - 2 + (m - m2) ** 2 * (1 / v + 1 / v2)).sum(axis=1).argmin()
        for m, v in zip(m1, v1, strict=True)
    ]
    assert nearest(*(np.c_[np.ones(300), m, v + m**2] for m, v in ((m1, v1), (m2, v2)))).tolist() == slow
