"""A spoken language whose words have topics, and sound in ways that say nothing about them."""

from itertools import combinations
from pathlib import Path

import numpy as np

TOPICS, WORDS_PER_TOPIC, DIMENSION, SPEAKERS = 4, 6, 6, 3
WORDS = [f"topic{topic}word{word}" for topic in range(TOPICS) for word in range(WORDS_PER_TOPIC)]
HOMOPHONES = WORDS[0], WORDS[-1]
SOUNDS = np.random.default_rng(0).normal(size=(len(WORDS), 4, DIMENSION))
SOUNDS[-1] = SOUNDS[0]


def speak(folder, utterances=150, seed=0, shuffled=False, words=12):
    """A data folder with a CTM. Each utterance keeps to one topic, unless the words are shuffled."""
    rng, folder = np.random.default_rng(seed), Path(folder)
    said = rng.integers(TOPICS, size=(utterances, 1)) * WORDS_PER_TOPIC
    said = said + rng.integers(WORDS_PER_TOPIC, size=(utterances, words))
    if shuffled:
        said = rng.permutation(said.ravel()).reshape(said.shape)
    voices = rng.normal(size=(SPEAKERS, DIMENSION))
    folder.mkdir()
    script, speakers, ctm = [], [], []
    with (folder / "feats.ark").open("wb") as archive:
        for number, row in enumerate(said):
            name, frames = f"u{number:04}", np.zeros((3, DIMENSION))
            for word in row:
                token = SOUNDS[word].repeat(rng.integers(2, 4, 4), axis=0)
                ctm.append(f"{name} 1 {len(frames) / 100} {len(token) / 100} {WORDS[word]}\n")
                frames = np.vstack([frames, token])
            frames += voices[number % SPEAKERS] + 0.2 * rng.normal(size=frames.shape)
            archive.write(f"{name} ".encode())
            script.append(f"{name} {folder}/feats.ark:{archive.tell()}\n")
            sizes = b"".join(b"\4" + size.to_bytes(4, "little") for size in frames.shape)
            archive.write(b"\0BFM " + sizes + frames.astype("<f4").tobytes())
            speakers.append(f"{name} s{seed}{number % SPEAKERS}\n")
    for name, lines in (("feats.scp", script), ("utt2spk", speakers), ("ctm", ctm)):
        (folder / name).write_text("".join(lines))
    return said


def write_ratings(path):
    """1 for two words of a topic, else 0."""
    pairs = combinations(WORDS[1:-1], 2)
    Path(path).write_text("".join(f"{a}\t{b.upper()}\t{int(a[:6] == b[:6])}\r\n" for a, b in pairs))
