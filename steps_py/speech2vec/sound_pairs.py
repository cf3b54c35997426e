"""Finds pairs of tokens that are probably one word said by two speakers, without labels."""

from collections.abc import Callable, Iterator
from itertools import combinations

import faiss
import numpy as np

from steps_py.core.arrays import Floats, Ints
from steps_py.speech2vec.grouping import find_groups
from steps_py.speech2vec.segments import Segments

_PARTIES = 6
_TOKENS_PER_PARTY = 40_000
_LONG = 50  # frames
_PROBES = 1000
_SHARE_UNIQUE = 0.45
_RIVALS = 4
_KEPT_SHARE = 0.5
_PAIRS_PER_MATCH = 3


def _parties(segments: Segments, rng: np.random.Generator) -> Iterator[Ints]:
    """Samples of tokens with no speaker in common. Long words are favoured: they are more varied."""
    speakers = int(segments.speaker.max()) + 1
    owner = segments.speaker if speakers > 1 else segments.utterance
    party = (rng.permutation(int(owner.max()) + 1) % _PARTIES)[owner]
    priority = rng.exponential(size=len(segments)) / np.minimum(segments.lengths, _LONG) ** 2
    for number in range(_PARTIES):
        if len(members := np.flatnonzero(party == number)):
            count = min(len(members), _TOKENS_PER_PARTY)
            yield np.sort(members[np.argpartition(priority[members], count - 1)[:count]])


class _Recurring:
    """The sounds that come more than once in a party. Only those are likely to be in another too."""

    def __init__(self, tokens: Ints, sounds: Floats, rng: np.random.Generator) -> None:
        probes = sounds[rng.permutation(len(sounds))[:_PROBES]]
        nearest, _ = faiss.knn(probes, sounds, min(2, len(sounds)), faiss.METRIC_INNER_PRODUCT)
        groups, numbers = find_groups(sounds, float(np.quantile(nearest[:, -1], _SHARE_UNIQUE)), 0)
        sizes = np.bincount(numbers)
        self._kept = np.flatnonzero(sizes >= min(2, sizes.max()))
        self.centres, self._tokens = groups.centres[self._kept], tokens[np.argsort(numbers, kind="stable")]
        self._starts, self._sizes = np.cumsum(sizes) - sizes, sizes
        rivals = min(1 + _RIVALS, len(sizes))
        self._rivals = faiss.knn(self.centres, groups.centres, rivals, faiss.METRIC_INNER_PRODUCT)[1][
            :, -_RIVALS:
        ]

    def draw(self, sounds: Ints, rng: np.random.Generator) -> Ints:
        return self._draw(self._kept[sounds], rng)

    def draw_rivals(self, sounds: Ints, rng: np.random.Generator) -> Ints:
        """Tokens that the same speakers say a little differently, and so are probably other words."""
        return self._draw(self._rivals[sounds, rng.integers(self._rivals.shape[1], size=len(sounds))], rng)

    def _draw(self, groups: Ints, rng: np.random.Generator) -> Ints:
        tokens: Ints = self._tokens[self._starts[groups] + rng.integers(self._sizes[groups])]
        return tokens


def _matches(first: Floats, second: Floats) -> Ints:
    """Rows that are each other's nearest, and of those the ones that are close and far from their rivals."""
    rivals = min(_RIVALS, len(first), len(second))
    near, nearest = faiss.knn(first, second, rivals, faiss.METRIC_INNER_PRODUCT)
    back, nearest_back = faiss.knn(second, first, rivals, faiss.METRIC_INNER_PRODUCT)
    (own,) = np.nonzero(nearest_back[nearest[:, 0], 0] == np.arange(len(first)))
    other = nearest[own, 0]
    merit = 2 * near[own, 0] - (near[own].mean(axis=1) + back[other].mean(axis=1)) / 2
    return np.column_stack([own, other])[np.argsort(-merit)[: 1 + int(_KEPT_SHARE * len(own))]]


def find_pairs(
    embed: Callable[[Segments, Ints], Floats], segments: Segments, rng: np.random.Generator
) -> Ints:
    """Rows of two such tokens, and a third that is easily taken for them."""
    parties = [_Recurring(tokens, embed(segments, tokens), rng) for tokens in _parties(segments, rng)]
    pairs = []
    for first, second in combinations(parties, 2):
        own, other = _matches(first.centres, second.centres).repeat(_PAIRS_PER_MATCH, axis=0).T
        rivals = first.draw_rivals(own, rng), second.draw_rivals(other, rng)
        rival = np.where(np.arange(len(own)) % 2, *rivals)
        pairs.append(np.column_stack([first.draw(own, rng), second.draw(other, rng), rival]))
    return np.concatenate(pairs)
