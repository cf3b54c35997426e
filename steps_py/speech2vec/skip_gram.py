"""Skip-gram with negative sampling over numbered items, be they groups of sounds or written words."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from gensim.models import Word2Vec
from gensim.models.callbacks import CallbackAny2Vec

from steps_py.core.arrays import Floats, Ints
from steps_py.core.progress import progress
from steps_py.speech2vec.segments import Segments
from steps_py.speech2vec.settings import Speech2VecSettings

_USUAL_TOKENS = 1_000_000


class Schedule(NamedTuple):
    learning_rate: float
    subsampling: float
    negatives: int


FOR_WORDS = Schedule(0.025, 1e-4, 5)
"""word2vec's usual one."""
FOR_GROUPS = Schedule(0.1, 1e-5, 3)
"""A group has only some of its word's tokens: fewer steps to learn in, and a lower count to be common at."""


def skip_gram(
    items: Ints, segments: Segments, settings: Speech2VecSettings, min_count: int, schedule: Schedule
) -> Floats:
    """A vector for each item, from `items`, which has one for each token. Rarer items get zeros."""
    vectors = np.zeros((int(items.max()) + 1, settings.dimension), np.float32)
    utterances = np.split(items, segments.utterances[0][1:])
    with tempfile.TemporaryDirectory() as folder, progress("Skip-gram", "passes", settings.passes) as advance:
        with (text := Path(folder, "items")).open("w") as file:
            # A data folder is sorted by speaker, and what is learnt last counts most.
            for number in np.random.default_rng(settings.seed).permutation(len(utterances)):
                print(*utterances[number].tolist(), file=file)
        counter = CallbackAny2Vec()
        counter.on_epoch_end = lambda model: advance(1)
        model = Word2Vec(
            corpus_file=str(text),
            sg=1,
            vector_size=settings.dimension,
            window=settings.reach,
            alpha=schedule.learning_rate,
            negative=schedule.negatives,
            sample=schedule.subsampling * max(1, _USUAL_TOKENS / len(items)),  # or a small corpus loses all
            epochs=settings.passes,
            min_count=min_count,
            seed=settings.seed,
            workers=1,  # more would make each run differ
            callbacks=[counter],
        )
    # All skip-gram vectors share a direction, which tells frequency and not meaning.
    vectors[np.array(model.wv.index_to_key, int)] = model.wv.vectors - model.wv.vectors.mean(axis=0)
    return vectors
