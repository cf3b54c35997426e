"""Cutting speech into words, and the measures of embeddings. Nothing here needs PyTorch."""

import re
from pathlib import Path

import made_up_language as language
import numpy as np
import pytest
from helpers import ALIGNMENTS, MODEL, RUN, refusal, same_bytes, sh, snapshot

from steps_py import api
from steps_py.speech2vec.measures import average_precision, same_word_precision, spearman
from steps_py.speech2vec.scores import Evaluation, SetScores
from steps_py.speech2vec.segments import Segments

SEGMENT = "statetie speech2vec segment"


def content(folder):
    return {path.name: data for path, data in snapshot(folder).items()}


def test_segments_are_the_ctms_frames_normalised_by_speaker():
    said = language.speak("data", 6)
    sh(f"{SEGMENT} data data/ctm out")
    segments, features = Segments(Path("out")), dict(api.read_table("scp:data/feats.scp", api.read_matrix))
    assert [segments.words[label] for label in segments.labels] == [language.WORDS[w] for w in said.ravel()]
    rows = [line.split() for line in Path("data/ctm").read_text().splitlines()]
    cuts = [features[u][round(float(t) * 100) :][: round(float(d) * 100)] for u, _, t, d, _ in rows]
    own = np.vstack([cut for cut, row in zip(cuts, rows, strict=True) if row[0] in ("u0001", "u0004")])
    tokens = np.array([50, 12, 13, 20])
    expected = (np.vstack([cuts[token] for token in tokens]) - own.mean(axis=0)) / own.std(axis=0)
    assert segments.frames(tokens) == pytest.approx(expected, abs=0.01)


def test_a_ctm_as_people_save_it():
    language.speak("data", 6)
    text = Path("data/ctm").read_text().replace("topic0", "тема").replace("\n", " 0.9\n")
    Path("clean").write_text(text, encoding="utf-8")
    untidy = "\ufeff;; comment\n" + text.replace(" ", "\t").replace("\n", "\r\n\r\n")
    Path("untidy").write_text(untidy, encoding="utf-8", newline="")
    sh(f"{SEGMENT} data clean a; {SEGMENT} data untidy b")
    assert content("a") == content("b")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("awk '{ $3 *= 3; $4 *= 3 } 1'", r"ctm, line 12: this word ends at frame \d+, but u0000 has \d+"),
        ("awk '{ $3 /= 3; $4 /= 3 } 1'", "does not match the features: its words end after 3.% of"),
        ("sed 's/^u0002/recording/'", "ctm, line 36: data/feats.scp has no recording"),
        ("sed '14s/^u0001/u0000/'", "ctm, line 14: u0000 came before"),
        ("sed '5s/ 1 / /'", "ctm, line 5: expected UTTERANCE CHANNEL START DURATION WORD"),
        ("awk 'NR == 7 { $3 = \"nan\" } 1'", "ctm, line 7: expected"),
        ("head -24", "66.7% of the utterances are unusable.*no word times"),
        ("head -0", "no usable utterance"),
    ],
)
def test_a_ctm_that_does_not_match(change, message):
    language.speak("data", 6)
    sh(f"{SEGMENT} data data/ctm out; {change} data/ctm >ctm")
    before = snapshot("out")
    assert re.search(message, refusal(f"{SEGMENT} data ctm out"))
    assert snapshot("out") == before


@pytest.mark.kaldi
@pytest.mark.corpus
@pytest.mark.parametrize("any_recipe", ["mini_librispeech"], indirect=True)
def test_alignments_give_the_words_of_kaldis_ctm(any_recipe):
    sh(f"""
        awk 'NR == FNR {{ id[$1] = $2; next }} \
          {{ for (i = 2; i <= NF; i++) $i = id[$i in id ? $i : "<UNK>"] }} 1' \
          data/lang/words.txt data/dev/text >text
        linear-to-nbest {ALIGNMENTS.replace("mono_ali", "mono_ali_dev")} ark:text '' '' ark:- |
          lattice-align-words data/lang/phones/word_boundary.int {MODEL} ark:- ark:- | nbest-to-ctm ark:- - |
          awk 'NR == FNR {{ word[$2] = $1; next }} {{ $5 = word[$5] }} 1' data/lang/words.txt - >ctm
        {SEGMENT} data/dev ctm theirs; {SEGMENT} --lang data/lang data/dev exp/mono_ali_dev ours
    """)
    assert len(Segments(Path("ours"))) == 8624
    for name in ("frames.bin", "tokens.bin"):
        assert same_bytes(f"ours/{name}", f"theirs/{name}")
    ours, theirs = (Segments(Path(side)) for side in ("ours", "theirs"))
    named = {(ours.words[a], theirs.words[b]) for a, b in zip(ours.labels, theirs.labels, strict=True)}
    assert all(word in (spelt, "<UNK>") for spelt, word in named)


def test_alignments_that_do_not_fit(small_recipe):
    command = f"{SEGMENT} --lang data/lang data/train exp/mono_ali out"
    assert "199 of 199 used" in sh(command).stdout
    assert "words.txt exists and is not a list" in refusal(command.replace(" out", " data/lang"))
    assert "together with --lang" in refusal(f"{SEGMENT} data/train exp/mono_ali out")
    sh("sed -i 's/$/ more/' data/train/text")
    assert "more or fewer words in text" in refusal(command)
    sh("sed -i 's/_\\([BEIS]\\) /\\1 /' data/lang/phones.txt exp/mono_ali/phones.txt")
    assert "does not mark word positions" in refusal(command)


def test_without_pytorch_trees_are_built_and_training_says_what_to_install(small_recipe):
    Path("hidden").mkdir()
    Path("hidden/sitecustomize.py").write_text(
        "import sys\nsys.modules.update(torch=None, gensim=None, faiss=None)\n"
    )
    sh(f"{RUN} out; {SEGMENT} --lang data/lang data/train exp/mono_ali words", PYTHONPATH="hidden")
    sh("python -c 'import steps_py.api'", PYTHONPATH="hidden")
    error = refusal("statetie speech2vec train words model", PYTHONPATH="hidden")
    assert "needs PyTorch" in error and "[speech2vec]" in error


def test_spearman_worked_example():
    """Ranks 1, 2.5, 2.5, 4 against 1, 2, 4, 3: a covariance of 3 over the root of 4.5 times 5."""
    assert spearman(np.array([1, 5, 5, 90.0]), np.array([0, 1, 7, 2.0])) == pytest.approx(3 / 22.5**0.5)
    assert spearman(np.array([1.0, 1.0]), np.array([0.0, 1.0])) is None


def test_the_mean_leaves_out_sets_with_few_pairs():
    sets = [SetScores("", 99, covered, {"model": rho}) for covered, rho in [(10, 0.2), (9, 1.0), (50, 0.4)]]
    assert Evaluation(sets, 0, {}, {"model": None}, 0, {}).mean_rho == pytest.approx({"model": 0.3})


def test_average_precision_worked_example():
    scores, relevant = np.array([0.9, 0.8, 0.5, 0.5, 0.1]), np.array([True, False, True, False, True])
    assert average_precision(scores, relevant) == pytest.approx((1 + 2 / 4 + 3 / 5) / 3)


def test_same_word_precision_leaves_out_a_speakers_own_pairs():
    vectors, labels = np.array([[1, 0], [1, 0.1], [1, 0.3], [0.2, 1]]), np.array([0, 1, 0, 1])
    assert same_word_precision(vectors, labels, np.array([0, 0, 1, 1])) == pytest.approx((1 / 2 + 2 / 3) / 2)
    assert same_word_precision(vectors, labels, np.zeros(4)) == pytest.approx((1 / 3 + 2 / 5) / 2)
