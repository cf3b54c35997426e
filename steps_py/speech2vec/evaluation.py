"""Scores a model beside the controls that show where its scores come from."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from steps_py.core.arrays import Floats, Ints
from steps_py.core.errors import StatetieError
from steps_py.core.phones import shortened
from steps_py.speech2vec.group_route import GroupRoute
from steps_py.speech2vec.measures import cosines, same_word_precision, spearman
from steps_py.speech2vec.models import Model, TokenVectors, untrained, word_means
from steps_py.speech2vec.scores import Evaluation, SetScores
from steps_py.speech2vec.segments import Segments
from steps_py.speech2vec.skip_gram import FOR_WORDS, skip_gram
from steps_py.speech2vec.word_pairs import WordPairs

log = logging.getLogger(__name__)

_RANDOM_PAIRS = 5000
_SAME_WORD_TOKENS, _LEAST_LETTERS, _LEAST_FRAMES = 5000, 5, 40


def _vocabulary(segments: Segments, min_count: int) -> dict[str, int]:
    """By lower-case spelling, the commonest word that has it."""
    counts = np.bincount(segments.labels)
    common = [label for label in np.argsort(counts, kind="stable").tolist() if counts[label] >= min_count]
    return {segments.words[label].lower(): label for label in common}


def _systems(model: Model, segments: Segments, scratch: Path) -> dict[str, TokenVectors]:
    route, blank = model.route, untrained(segments.dimension, model.settings)
    order = np.random.default_rng(model.settings.seed).permutation(len(segments))
    systems: dict[str, TokenVectors] = {"model": route.vectors}
    if isinstance(route, GroupRoute) and isinstance(blank, GroupRoute):
        systems |= {"sound": route.encoder.embed, "untrained": blank.encoder.embed}
    else:
        systems["untrained"] = blank.vectors
    return systems | {"shuffled": route.train_shuffled(segments, order, scratch).vectors}


def _long_tokens(segments: Segments) -> Ints:
    """Short words are left out, as is usual: they would be most of the pairs."""
    long = np.array([len(word) >= _LEAST_LETTERS for word in segments.words])
    tokens = np.flatnonzero(long[segments.labels] & (segments.lengths >= _LEAST_FRAMES))
    return np.sort(np.random.default_rng(0).permutation(tokens)[:_SAME_WORD_TOKENS])


def evaluate_model(
    model: Model,
    segments: Segments,
    sets: Sequence[WordPairs],
    homophones: WordPairs,
    test: Segments,
    scratch: Path,
) -> Evaluation:
    """`segments` are those of training. The same-word test is made on `test`."""
    settings, vocabulary = model.settings, _vocabulary(segments, model.settings.min_count)
    covered = [each.covered(vocabulary) for each in sets]
    if empty := [each.name for each, (pairs, _) in zip(sets, covered, strict=True) if not len(pairs)]:
        cause = (
            f"no pair of {shortened(empty)} is covered: both words must be said at least min_count "
            f"({settings.min_count}) times in {segments.folder}"
        )
        if len(empty) == len(sets):
            raise StatetieError(cause)
        log.warning("%s", cause)
    if not vocabulary:
        raise StatetieError(f"no word is said min_count ({settings.min_count}) times in {segments.folder}")
    alike = homophones.covered(vocabulary)[0]
    # The same words in other pairings, so that length and frequency cannot explain a difference.
    pool = np.unique(alike) if len(alike) > 1 else np.array(list(vocabulary.values()))
    random = np.random.default_rng(0).choice(pool, (_RANDOM_PAIRS, 2))
    related = {frozenset(pair) for pair in alike.tolist()}
    random = random[[first != second and {first, second} not in related for first, second in random.tolist()]]
    wanted = np.zeros(len(segments.words), bool)
    wanted[np.concatenate([pool, alike.ravel(), *(pairs.ravel() for pairs, _ in covered)])] = True

    with ThreadPoolExecutor(1) as beside:
        text = beside.submit(skip_gram, segments.labels, segments, settings, settings.min_count, FOR_WORDS)
        systems = _systems(model, segments, scratch)
        words = {
            name: word_means(each, segments, wanted, settings.tokens_per_word)
            for name, each in systems.items()
        }
        words["text"] = text.result()[wanted]

    def by_system(pairs: Ints) -> dict[str, Floats]:
        return {name: cosines(vectors, (np.cumsum(wanted) - 1)[pairs]) for name, vectors in words.items()}

    def means(pairs: Ints) -> dict[str, float | None]:
        return {name: float(found.mean()) if len(found) else None for name, found in by_system(pairs).items()}

    scores = [
        SetScores(
            each.name,
            len(each.words),
            len(pairs),
            {name: spearman(found, ratings) for name, found in by_system(pairs).items()},
        )
        for each, (pairs, ratings) in zip(sets, covered, strict=True)
    ]
    tokens = _long_tokens(test)
    precision = {
        name: same_word_precision(each(test, tokens), test.labels[tokens], test.speaker[tokens])
        for name, each in systems.items()
        if len(tokens)
    }
    return Evaluation(scores, len(alike), means(alike), means(random), len(tokens), precision)
