"""A vector for each group of sounds, from the groups that are said around it.

Skip-gram on a part of a word's tokens gives a noisy vector, and a mean of those stays noisy. A mean of
contexts is linear, so it loses little by the parting. This is the "a la carte" method of Khodak et al. 2018.
"""

import numpy as np

from steps_py.core.arrays import Floats, Ints, sum_rows
from steps_py.speech2vec.segments import Segments
from steps_py.speech2vec.settings import Speech2VecSettings
from steps_py.speech2vec.skip_gram import FOR_GROUPS, skip_gram

_LEAST_TRAINED, _FULLY_TRUSTED = 5, 50  # tokens of a group
_COMMON_SHARE = 1e-4


def group_meanings(groups: Ints, segments: Segments, settings: Speech2VecSettings) -> Floats:
    """`groups` has the group of each token. Every group has a token."""
    sizes = np.bincount(groups)
    least = min(_LEAST_TRAINED, int(sizes.max()))
    trained = skip_gram(groups, segments, settings, least, FOR_GROUPS)
    telling = np.minimum(1, np.sqrt(_COMMON_SHARE * len(groups) / sizes))
    contexts = context_sums(trained * telling[:, None], groups, segments.utterance, settings.reach)
    contexts /= sizes[:, None]

    known = sizes >= least
    trust = np.minimum(sizes[known], _FULLY_TRUSTED)[:, None]
    contexts -= np.average(contexts[known], 0, trust[:, 0] ** 2)
    to_skip_gram = np.linalg.lstsq(trust * contexts[known], trust * trained[known])[0]
    meanings: Floats = (contexts @ to_skip_gram).astype(np.float32)
    return meanings


def context_sums(vectors: Floats, groups: Ints, utterance: Ints, reach: int) -> Floats:
    """By group, the vectors of its tokens' neighbours. As in word2vec, near ones count more."""
    sums = np.zeros(vectors.shape)
    for distance in range(1, reach + 1):
        together = utterance[distance:] == utterance[:-distance]
        earlier, later = groups[:-distance][together], groups[distance:][together]
        around = sum_rows(len(vectors), np.append(earlier, later), vectors, np.append(later, earlier))
        around *= 1 - (distance - 1) / reach
        sums += around
    return sums
