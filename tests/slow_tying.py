"""MDL, STC and cross-validation the obvious way, from single frames, to test the grower against."""

import itertools
import math
from typing import NamedTuple

import numpy as np

FLOOR = 0.01


class Frame(NamedTuple):
    context: tuple
    speaker: int
    features: tuple


def likelihood(frames, fitted_on=None):
    features, fitted = (np.array([frame.features for frame in f]) for f in (frames, fitted_on or frames))
    variance = np.maximum(fitted.var(axis=0), FLOOR)
    return -0.5 * (np.log(2 * np.pi * variance) + (features - fitted.mean(axis=0)) ** 2 / variance).sum()


def cross_validated(frames):
    """With a fold for each speaker."""
    if frames[0].context[1] < 0:
        return likelihood(frames)
    if len(by_speaker(frames)) < 2:
        return math.nan
    return sum(likelihood(fold, [f for f in frames if f not in fold]) for fold in by_speaker(frames))


def centred(root):
    moved = []
    for frame in root:
        state = [f for f in root if f.context[0] == frame.context[0]]
        own = np.array([f.features for f in state if f.speaker == frame.speaker])
        offset = own.mean(axis=0) - np.mean([f.features for f in state], axis=0)
        moved.append(frame._replace(features=tuple(frame.features - offset * len(own) / (len(own) + 20))))
    return moved


def by_speaker(frames):
    return [[f for f in frames if f.speaker == speaker] for speaker in {f.speaker for f in frames}]


def saving(first, second, root, weight, apart, fit):
    """How much shorter the description is with two leaves than with one."""
    groups = by_speaker if apart else lambda frames: [frames]
    first_fit, second_fit, joint_fit = (sum(map(fit, groups(f))) for f in (first, second, first + second))
    penalty = weight * len(root[0].features) * sum(math.log(len(group)) for group in groups(root))
    return first_fit + second_fit - joint_fit - penalty


def tie(root, questions, method, weight, min_count, quorum, merge):
    """The sets of contexts that share a pdf."""
    needed = quorum * len(by_speaker(root))
    fit, growth_weight = (cross_validated, 0) if method == "cv" else (likelihood, weight)

    def grow(frames):
        best = 0, None
        for key, sets in sorted(questions.items()):
            if any(frame.context[key + 1] < 0 for frame in frames):
                continue
            for values in sets:
                sides = [
                    [f for f in frames if (f.context[key + 1] in values) == yes] for yes in (True, False)
                ]
                if all(len(side) >= max(min_count, 1) and len(by_speaker(side)) >= needed for side in sides):
                    saved = saving(*sides, root, growth_weight, method == "stc" and key >= 0, fit)
                    best = max(best, (saved, sides), key=lambda option: option[0])
        return grow(best[1][0]) + grow(best[1][1]) if best[1] else [frames]

    def worth_keeping(pair):
        shared_states = set.intersection(*({frame.context[0] for frame in leaf} for leaf in pair))
        return saving(*pair, root, weight, method == "stc" and bool(shared_states), fit)

    leaves = grow(root)
    while merge and len(leaves) > 1:
        pair = min(itertools.combinations(leaves, 2), key=worth_keeping)
        if worth_keeping(pair) > 0:
            break
        leaves = [leaf for leaf in leaves if leaf not in pair] + [pair[0] + pair[1]]
    return {frozenset(frame.context for frame in leaf) for leaf in leaves}
