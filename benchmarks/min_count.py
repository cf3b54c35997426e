"""Held-out likelihood against min_count, on speakers held out of a training set.

Run from a recipe folder: python min_count.py data/train data/lang exp/mono_ali
"""

import sys

import numpy as np

from steps_py import api

MIN_COUNTS = (0, 10, 20, 50, 100, 200)
FOLDS = 4


def of_speakers(stats: api.StateStats, wanted: np.ndarray) -> api.StateStats:
    cells = stats.speakers
    kept = wanted[cells.speaker]
    records, record_of_cell = np.unique(cells.record[kept], return_inverse=True)
    moments = np.zeros((len(records), stats.moments.shape[1]))
    np.add.at(moments, record_of_cell, cells.moments[kept])
    return api.StateStats(stats.contexts[records], moments, stats.variance_floor)


def main(data: str, lang_folder: str, alignments: str) -> None:
    lang = api.read_lang(lang_folder)
    stats = api.accumulate(data, lang_folder, alignments, api.Settings(method="stc"))
    fold_of_speaker = np.arange(len(stats.speakers.names)) % FOLDS
    print("| Training speakers |", " | ".join(map(str, MIN_COUNTS)), "|")
    for label, offsets in (("three quarters", (1, 2, 3)), ("one quarter", (1,))):
        scores = np.zeros((FOLDS, len(MIN_COUNTS)))
        for fold in range(FOLDS):
            train = of_speakers(stats, np.isin((fold_of_speaker - fold) % FOLDS, offsets))
            test = of_speakers(stats, fold_of_speaker == fold)
            sets = api.PhoneClusters(train, lang.sets).questions() + lang.extra_questions
            questions = api.compile_questions(sets, lang.topology).sets
            for column, min_count in enumerate(MIN_COUNTS):
                settings = api.Settings(min_count=min_count)
                tree = api.build_tree(train, lang.roots, questions, lang.class_counts, settings).tree
                scores[fold, column] = api.held_out_likelihood(tree, train, test)
        print(f"| {label} |", " | ".join(f"{score:.3f}" for score in scores.mean(axis=0)), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
