"""The three routes, on a made-up language."""

import json
import shutil
from itertools import combinations, permutations
from pathlib import Path

import made_up_language as language
import numpy as np
import pytest
from helpers import refusal, same_bytes, sh

from steps_py import api
from steps_py.speech2vec.measures import same_word_precision

pytestmark = pytest.mark.speech2vec
steps = api.speech2vec
QUICK = {"sound_rounds": 1, "dimension": 12, "device": "cpu"}
SCRIPT = Path(__file__).parents[1] / "local" / "speech2vec.sh"


def cut(name, **how):
    language.speak(f"{name}_data", **how)
    steps.segment(f"{name}_data", f"{name}_data/ctm", name)
    return name


def vectors_in(folder):
    rows = [line.split() for line in Path(folder, "vectors.txt").read_text().splitlines()[1:]]
    return {word: np.array(numbers, np.float32) for word, *numbers in rows}


def share_in_order(vectors):
    """How often two words of one topic are closer than two of different topics."""
    pairs = list(combinations(language.WORDS[1:-1], 2))
    units = {word: vector / np.linalg.norm(vector) for word, vector in vectors.items()}
    cosines, alike = (
        np.array([units[a] @ units[b] for a, b in pairs]),
        np.array([a[:6] == b[:6] for a, b in pairs]),
    )
    return (cosines[alike][:, None] > cosines[~alike]).mean()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with `words`, and the default route's `model` of them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("speech2vec"))
        steps.train(cut("words"), "model", steps.Settings(**QUICK))
        steps.embed("model", "words", "model")
    return folder


@pytest.fixture
def model(trained):
    shutil.copytree(trained, ".", dirs_exist_ok=True)


def test_words_that_share_contexts_end_up_closer(model):
    assert share_in_order(vectors_in("model")) > 0.97


def test_not_when_their_order_is_shuffled():
    steps.train(cut("words", shuffled=True), "model", steps.Settings(**QUICK))
    steps.embed("model", "words", "model")
    assert share_in_order(vectors_in("model")) < 0.65


def test_new_speakers_are_embedded_by_their_sound(model):
    steps.embed("model", cut("new", utterances=60, seed=1), "out")
    assert share_in_order(vectors_in("out")) > 0.95


def test_training_never_reads_the_labels(model):
    sh("rm words/labels.bin words/words.txt")
    steps.train("words", "blind", steps.Settings(**QUICK))
    assert same_bytes("blind/model.npz", "model/model.npz")


@pytest.mark.parametrize("seed", range(5))
def test_context_sums_are_those_of_one_token_at_a_time(seed):
    from steps_py.speech2vec.group_meanings import context_sums

    rng = np.random.default_rng(seed)
    tokens, reach = int(rng.integers(2, 60)), int(rng.integers(1, 21))
    vectors, groups = rng.normal(size=(7, 3)), rng.integers(7, size=tokens)
    utterance, expected = np.sort(rng.integers(4, size=tokens)), np.zeros((7, 3))
    for own, other in permutations(range(tokens), 2):
        if utterance[own] == utterance[other]:
            expected[groups[own]] += vectors[groups[other]] * max(0, reach + 1 - abs(own - other)) / reach
    assert context_sums(vectors, groups, utterance, reach) == pytest.approx(expected)


def test_words_that_are_parted_into_many_small_groups_keep_their_meaning():
    from steps_py.speech2vec.group_meanings import group_meanings
    from steps_py.speech2vec.segments import Segments

    segments, rng = Segments(Path(cut("words", utterances=400))), np.random.default_rng(0)
    parts = np.where(segments.labels % 2, rng.integers(100, size=len(segments)), 0)
    groups = np.unique(segments.labels * 100 + parts, return_inverse=True)[1]
    vectors = group_meanings(groups, segments, steps.Settings(**QUICK))[groups]
    means = {word: vectors[segments.labels == label].mean(0) for label, word in enumerate(segments.words)}
    assert share_in_order(means) > 0.99


def test_a_corpus_in_which_no_sound_recurs():
    steps.train(cut("words", utterances=2, words=1), "model", steps.Settings(**QUICK, min_count=1))
    steps.embed("model", "words", "model")
    assert np.isfinite(list(vectors_in("model").values())).all()


def test_the_controls_tell_meaning_from_sound(model):
    language.write_ratings("topics.txt")
    Path("foreign.txt").write_text("un deux 1\n")
    Path("alike").write_text(" ".join(language.HOMOPHONES))
    result = sh("statetie speech2vec evaluate --homophones alike model words topics.txt foreign.txt")
    assert "no pair of foreign is covered" in result.stderr and "231 of 231" in result.stdout
    found = json.loads(Path("model/evaluation.json").read_text())
    rho, alike = found["mean_rho"], found["homophone_cosine"]
    assert min(rho["model"], rho["text"]) > 0.65
    assert max(abs(rho[control]) for control in ("sound", "untrained", "shuffled")) < 0.25
    assert alike["model"] > 0.95 and alike["text"] < 0.5
    with pytest.raises(api.StatetieError, match=r"no pair of foreign is covered: both words must be said"):
        steps.evaluate("model", "words", ["foreign.txt"])
    Path("foreign.txt").write_text("\nun deux many\n")
    with pytest.raises(api.StatetieError, match=r"foreign\.txt, line 2: expected two words and a rating"):
        steps.evaluate("model", "words", ["foreign.txt"])


def test_gensim_loads_the_vectors_and_finds_the_same_neighbours(model):
    from gensim.models import KeyedVectors

    expected = KeyedVectors.load_word2vec_format("model/vectors.txt").most_similar("topic1word2", topn=4)
    listed = sh("statetie speech2vec neighbours --count 4 model TOPIC1WORD2").stdout
    assert listed == "".join(f"{word} {cosine:.3f}\n" for word, cosine in expected)
    assert "no vector for topic1wodr2; it has" in refusal("statetie speech2vec neighbours model topic1wodr2")


@pytest.mark.kaldi
def test_kaldi_reads_the_archive(model):
    lines = sh("copy-vector ark:model/vectors.ark ark,t:-").stdout.splitlines()
    theirs, ours = {word: numbers for word, _, *numbers, _ in map(str.split, lines)}, vectors_in("model")
    assert list(theirs) == list(ours)
    assert np.array(list(theirs.values()), float) == pytest.approx(np.array(list(ours.values())), abs=1e-5)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("truncate -s 99 model/model.npz", "model.npz is damaged"),
        ("echo [] >model/model.json", "model.json is damaged"),
        ("sed -i 's/version\": 1/version\": 2/' words/segments.json", "format version 2"),
        ("truncate -s -2 words/frames.bin", "do not agree"),
        ("truncate -s 8 words/labels.bin", "labels.bin is truncated"),
    ],
)
def test_damaged_files(model, damage, message):
    sh(damage)
    with pytest.raises(api.StatetieError, match=message):
        steps.embed("model", "words", "out")


FORMS = [(route, attention) for route in ("skipgram", "cbow") for attention in (False, True)]


@pytest.mark.parametrize(("route", "attention"), FORMS)
def test_the_batched_loss_is_that_of_one_word_at_a_time(route, attention, monkeypatch):
    import torch

    from steps_py.speech2vec import recurrent
    from steps_py.speech2vec.segments import Segments

    monkeypatch.setitem(recurrent._FRAMES_PER_BUCKET, "cpu", 60)
    segments = Segments(Path(cut("words", utterances=3, words=5)))
    network = recurrent.Recurrent(language.DIMENSION, steps.Settings(route, 7, 2, attention=attention))
    spoken = [torch.from_numpy(segments.frames(np.array([token]))) for token in range(15)]

    def encoded(frames):
        ahead, behind = network.forwards(frames)[0], network.backwards(frames.flip(0))[0].flip(0)
        return network.join(torch.cat([ahead[-1], behind[0]])), network.join(torch.cat([ahead, behind], 1))

    def error(sources, target):
        states, by_frame = zip(*(encoded(spoken[source]) for source in sources), strict=True)
        state, keys, wanted = sum(states)[None], torch.cat(by_frame), spoken[target]
        before = torch.cat([0 * wanted[:1], wanted[:-1]])
        outputs = network.decoder(torch.cat([state.expand(len(wanted), -1), before], 1), (state, 0 * state))[
            0
        ]
        if attention:
            outputs = torch.cat([outputs, (outputs @ keys.T / 7**0.5).softmax(1) @ keys], 1)
        return (network.head(outputs) - wanted).square().sum().item()

    centres, expected = [14, 0, 1, 5, 7], 0
    for centre in centres:
        near = [token for token in range(15) if 0 < abs(token - centre) <= 2 and token // 5 == centre // 5]
        expected += error(near, centre) if route == "cbow" else sum(error([centre], token) for token in near)
    batch = recurrent.batch_of(segments, np.array(centres), 2, torch.device("cpu"))
    assert network(batch)[0].item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("route", "key"), [("skipgram", "epochs"), ("cbow", "epochs"), ("groups", "sound_rounds")]
)
def test_training_improves_the_model_and_goes_on_as_if_it_never_stopped(route, key):
    cut("words", utterances=25)

    def train(folder, count, **more):
        settings = steps.Settings(
            route, **QUICK | {key: count, "learning_rate": 0.02, "batch_words": 32} | more
        )
        return steps.train("words", folder, settings)

    history = train("once", 3)
    if route == "groups":  # its pairs differ from round to round, so their losses do not compare
        from steps_py.speech2vec.models import Model, untrained
        from steps_py.speech2vec.segments import Segments

        segments, model = Segments(Path("words")), Model(Path("once"))
        before, after = (
            same_word_precision(
                each.encoder.embed(segments, np.arange(len(segments))), segments.labels, segments.speaker
            )
            for each in (untrained(segments.dimension, model.settings), model.route)
        )
        assert after > before
    else:
        assert history[2]["held-out loss"] < history[0]["held-out loss"] < history[0]["held-out loss before"]
    train("twice", 1)
    assert train("twice", 3) == history
    assert same_bytes("once/model.npz", "twice/model.npz")
    with pytest.raises(api.StatetieError, match="trained with other seed"):
        train("twice", 3, seed=1)
    assert train("other", 1, seed=1) != history[:1]


@pytest.mark.parametrize("most", [None, 3])
def test_a_words_vector_is_the_mean_over_its_tokens(most):
    from steps_py.speech2vec.models import word_means
    from steps_py.speech2vec.segments import Segments

    segments = Segments(Path(cut("words", utterances=10)))
    wanted = np.arange(len(segments.words)) % 2 == 0
    means = word_means(lambda _, tokens: np.eye(len(segments))[tokens], segments, wanted, most)
    for label, mean in zip(np.flatnonzero(wanted), means, strict=True):
        count = min(most or np.inf, (segments.labels == label).sum())
        assert mean[mean > 0] == pytest.approx([1 / count] * count)
        assert set(segments.labels[mean > 0]) == {label}


def test_the_stage_script():
    language.speak("data", 20)
    language.write_ratings("topics.txt")
    Path("settings.yaml").write_text("route: cbow\nepochs: 1\noptimiser: sgd\nteacher_forcing: false\n")
    said = sh(f"{SCRIPT} --config settings.yaml --sets topics.txt data data/ctm 'my exp'").stdout
    assert all(part in said for part in ("held-out loss", "untrained", "shuffled", "text", "mean rho"))
    assert len(next(iter(vectors_in("my exp").values()))) == 50
