"""Writes the inputs of build-tree for a made-up corpus: python generated.py FOLDER HOURS SPEAKERS [...]

At 4.4 hours and 22 speakers it has about the contexts and the tree sizes of Mini LibriSpeech.
"""

import argparse
from pathlib import Path

import numpy as np

from steps_py import api
from steps_py.stats.keeping import fold_of

SOUNDS, POSITIONS, STATES, TRAITS, DIMENSION, FOLDS = 40, 4, 3, 8, 40, 5
PHONES = SOUNDS * POSITIONS
FRAMES_PER_STATE = 3
FRAMES_ALIKE = 3.0  # neighbouring frames are correlated, so a mean is this much less certain


def write_lang(folder: Path, traits: np.ndarray, questions: int, rng: np.random.Generator) -> None:
    """Questions are single sounds, positions, and sounds that lie on one side of a plane of traits."""
    phones = 1 + np.arange(PHONES).reshape(SOUNDS, POSITIONS)
    sets = {tuple(group) for group in (*phones, *phones.T)}
    while len(sets) < questions:
        nearest = np.argsort(traits @ rng.normal(size=TRAITS))[: rng.integers(2, SOUNDS // 2)]
        sets.add(tuple(np.sort(phones[nearest].ravel())))

    def lines(groups, head=""):
        return "".join(f"{head}{' '.join(map(str, group))}\n" for group in groups)

    states = "".join(
        f"<State> {i} <PdfClass> {i} <Transition> {i} 0.75 <Transition> {i + 1} 0.25 </State>\n"
        for i in range(STATES)
    )
    (folder / "topo").write_text(
        f"<Topology>\n<TopologyEntry>\n<ForPhones>\n{lines([phones.ravel()])}</ForPhones>\n{states}"
        f"<State> {STATES} </State>\n</TopologyEntry>\n</Topology>\n"
    )
    (folder / "roots.int").write_text(lines(phones, "shared split "))
    (folder / "questions.int").write_text(lines(sorted(sets)))
    api.programs.compile_questions(folder / "topo", folder / "questions.int", folder / "questions.qst")


def spoken(hours: float, speakers: int, triphones: int, rng: np.random.Generator):
    """The triphones that were said, and by triphone and speaker, how often."""
    common = rng.permutation(1 / (8 + np.arange(PHONES)))
    drawn = rng.choice(PHONES, (3 * triphones, 3), p=common / common.sum())
    firsts = np.sort(np.unique(drawn @ PHONES ** np.arange(3), return_index=True)[1])
    known = drawn[firsts[:triphones]]
    zipf = np.cumsum((60 + np.arange(len(known))) ** -1.25)
    each = int(hours * 360_000 / speakers / STATES / FRAMES_PER_STATE)
    said = [
        np.unique(zipf.searchsorted(np.sort(rng.random(each)) * zipf[-1]), return_counts=True)
        for _ in range(speakers)
    ]
    speaker = np.repeat(np.arange(speakers, dtype=np.int32), [len(heard) for heard, _ in said])
    triphone, times = map(np.concatenate, zip(*said, strict=True))
    order = np.argsort(triphone, kind="stable")
    heard, triphone = np.unique(triphone[order], return_inverse=True)
    return known[heard], triphone, speaker[order], times[order]


def true_means(contexts: np.ndarray, traits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A state's own mean, what each neighbour's traits do to it, and a part peculiar to the context."""
    state, (left, centre, right) = contexts[:, 0], contexts[:, 1:].T // POSITIONS
    means = rng.normal(size=(SOUNDS, STATES, DIMENSION))[centre, state] * 0.6
    for neighbour, reach in ((left, (1, 0.6, 0.3)), (right, (0.3, 0.6, 1))):
        effects = traits @ rng.normal(size=(SOUNDS, STATES, TRAITS, DIMENSION)) / np.sqrt(TRAITS)
        means += effects[centre, state, neighbour] * np.array(reach)[state, None] * 0.3
    return means + rng.normal(size=means.shape) * 0.12


def moments(means: np.ndarray, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    frames = frames[:, None]
    means = means + rng.standard_normal(means.shape, np.float32) * np.sqrt(FRAMES_ALIKE / frames)
    scatter = rng.standard_normal(means.shape, np.float32) * np.sqrt(2 / frames)
    return np.hstack(
        [frames, frames * means, (frames - FRAMES_ALIKE / 2) * np.exp(scatter) + frames * means**2]
    )


def generate(folder: Path, hours: float, speakers: int, questions: int, triphones: int, pooled: bool) -> None:
    """With each speaker's counts and each fold's sums, as cv keeps them on a large corpus."""
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(SOUNDS, TRAITS))
    folder.mkdir(parents=True, exist_ok=True)
    write_lang(folder, traits, questions, np.random.default_rng(1))
    windows, triphone, speaker, times = spoken(hours, speakers, triphones, rng)
    contexts = np.vstack([np.c_[np.full(len(windows), state), windows] for state in range(STATES)])
    means, names = true_means(contexts, traits, rng), tuple(f"{number:06}" for number in range(speakers))
    record = np.concatenate([triphone + state * len(windows) for state in range(STATES)])
    speaker, frames = np.tile(speaker, STATES), np.tile(times * float(FRAMES_PER_STATE), STATES)
    contexts[:, 1:] += 1
    if pooled:
        stats = api.StateStats(contexts, moments(means, np.bincount(record, frames), rng))
    else:
        by_fold = np.bincount(record * FOLDS + np.array([fold_of(n, FOLDS) for n in names])[speaker], frames)
        owner, fold = np.divmod(np.flatnonzero(by_fold), FOLDS)
        sums = moments(means[owner], by_fold[by_fold > 0], rng)
        stats = api.StateStats(
            contexts,
            np.add.reduceat(sums, np.flatnonzero(np.diff(owner, prepend=-1))),
            speakers=api.SpeakerStats(names, record, speaker, frames[:, None]),
            folds=api.SpeakerStats(tuple(map(str, range(FOLDS))), owner, fold, sums),
        )
    api.write_stats(folder / "treeacc", stats)
    print(f"{len(contexts):,} records, {len(record):,} pairs of a record and a speaker")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("hours", type=float)
    parser.add_argument("speakers", type=int)
    parser.add_argument("--questions", type=int, default=100)
    parser.add_argument("--triphones", type=int, default=120_000, help="how many the language has")
    parser.add_argument("--pooled", action="store_true", help="keep nothing by speaker")
    generate(**vars(parser.parse_args()))
