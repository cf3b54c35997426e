"""The grower on arrays: worked examples, and a slow obvious version on random data."""

import itertools
import math

import numpy as np
import pytest
import slow_tying
from slow_tying import Frame

from steps_py import api
from steps_py.core import statistics
from steps_py.tree import growth, merging
from steps_py.tree.build import Growth
from steps_py.tree.likelihood import log_likelihood

QUESTIONS = {-1: [(0,)]} | {key: [(1,), (2,), (1, 2), (1, 3), (3, 4), (2, 3, 4)] for key in range(2)}
ROOTS = [api.Root((1, 2)), api.Root((3, 4))]
CLASSES = dict.fromkeys(range(1, 6), 2)


def stats_of(frames):
    contexts = sorted({frame.context for frame in frames})
    cells = {}
    for context, speaker, features in frames:
        key = contexts.index(context), speaker
        cells[key] = cells.get(key, 0) + np.concatenate([[1], features, np.square(features)])
    records, speakers = np.array(sorted(cells)).T
    by_cell = np.array([cells[key] for key in sorted(cells)])
    pooled = np.array([by_cell[records == record].sum(axis=0) for record in range(len(contexts))])
    names = tuple(f"s{number}" for number in range(speakers.max() + 1))
    return api.StateStats(
        np.array(contexts), pooled, speakers=api.SpeakerStats(names, records, speakers, by_cell)
    )


def build(frames, roots=ROOTS, criterion=None, **settings):
    settings = api.Settings(**{"context_width": 2, "min_count": 0} | settings)
    return api.build_tree(stats_of(frames), roots, QUESTIONS, CLASSES, settings, criterion=criterion)


def worked_example(speakers):
    """Frames 0, 2 in one context and 10, 12 in another; each further speaker is 100 higher."""
    return [
        Frame((0, left, 1), speaker, (value + 100.0 * speaker,))
        for speaker in range(speakers)
        for left, value in [(1, 0), (1, 2), (2, 10), (2, 12)]
    ]


def random_frames(seed, alike=False):
    """With `alike`, the speakers differ little, and a whole root is context-independent or none."""
    rng = np.random.default_rng(seed)
    effects = rng.normal(size=(4, 5, 2)) * [[[1.5]], [[1]], [[1]], [[0.3 if alike else 2]]]
    frames = []
    for state, left, centre, speaker in itertools.product(range(2), range(5), range(1, 5), range(3)):
        mean = effects[0, state] + effects[1, left] + effects[2, centre] + effects[3, speaker]
        context = state, api.ABSENT if centre >= 4 - alike and seed % 2 else left, centre
        count = rng.integers(2, 6) * (rng.random() < (0.9, 0.7, 0.3)[speaker])
        frames += [Frame(context, speaker, tuple(row)) for row in mean + rng.normal(size=(count, 2))]
    return frames


def ties(tying, frames):
    contexts = sorted({frame.context for frame in frames})
    pdfs = tying.tree.pdfs(np.array(contexts))
    return {frozenset(itertools.compress(contexts, pdfs == pdf)) for pdf in set(pdfs)}


def test_likelihood_worked_example():
    parent_and_children = np.array([[4, 24, 248], [2, 2, 4], [2, 22, 244]], float).T
    assert log_likelihood(parent_and_children, 0.01) == pytest.approx([-12.1919, -2.8379, -2.8379], abs=1e-4)


@pytest.mark.parametrize("variance", [1e-20, 3.0, 1e30])
def test_likelihood_where_the_product_of_variances_is_out_of_range(variance):
    moments = np.array([[2.0, *[0.0] * 40, *[2 * variance] * 40], [2.0, *[0.0] * 40, *[2.0] * 40]]).T
    expected = [-40 * (1 + math.log(2 * math.pi * each)) for each in (variance, 1)]
    assert log_likelihood(moments, 1e-30) == pytest.approx(expected)


def test_mdl_worked_example():
    verdict = build(worked_example(1), ROOTS[:1]).verdicts[0]
    assert (verdict.gain, verdict.threshold) == pytest.approx((6.5162, 1.3863), abs=1e-4)
    assert [build(worked_example(1), ROOTS[:1], weight=c).tree.num_pdfs for c in (4.70, 4.71)] == [2, 1]


def test_stc_worked_example():
    frames = worked_example(2)
    stc, mdl = (build(frames, ROOTS[:1], method=method) for method in ("stc", "mdl"))
    assert stc.verdicts[0][:2] == pytest.approx((13.0324, 2.7726), abs=1e-4)
    assert mdl.verdicts[0][:2] == pytest.approx((0.0398, 2.0794), abs=1e-4)
    assert (stc.tree.num_pdfs, mdl.tree.num_pdfs) == (2, 1)
    count, total, squares = stats_of(frames).moments[stc.pdf_of_record == 0].sum(axis=0)
    assert (total / count, squares / count - (total / count) ** 2) == (51, 2501)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("method", "min_count", "quorum", "merge"),
    [
        ("mdl", 0, 0, False),
        ("mdl", 15, 0, True),
        ("mdl", 0, 1, True),
        ("stc", 0, 1, False),
        ("stc", 0, 1, True),
        ("stc", 12, 0.6, True),
        ("cv", 0, 0, False),
        ("cv", 0, 0, True),
        ("cv", 10, 1, True),
    ],
)
def test_agrees_with_the_obvious_version(seed, method, min_count, quorum, merge, monkeypatch):
    if seed >= 3:  # small data would never take the paths that large data does
        monkeypatch.setattr(growth, "_RECORDS_PER_KEPT_SUM", 0)
        monkeypatch.setattr(growth, "_SUMMED_AT_ONCE", 50)
        monkeypatch.setattr(growth, "_NUMBERS_PER_SHARE", 50)
        monkeypatch.setattr(merging, "_PAIRS_PER_SHARE", 4)
        monkeypatch.setattr(merging, "_PRICED_AT_ONCE", 4)
        monkeypatch.setattr(statistics, "_NUMBERS_PER_BLOCK", 20)
    frames = random_frames(seed, alike=method == "cv")
    expected = set()
    for root in ROOTS:
        own = [frame for frame in frames if frame.context[2] in root.phones]
        expected |= slow_tying.tie(own, QUESTIONS, method, 0.7, min_count, quorum, merge)
    rules = {"min_count": min_count, "quorum": quorum, "merge": merge}
    tying = build(frames, method=method, weight=0.7, merge_weight=0.7, **rules)
    assert len(expected) > len(ROOTS)
    assert ties(tying, frames) == expected


@pytest.mark.parametrize("method", ["mdl", "cv"])
@pytest.mark.parametrize("seed", [0, 2])
def test_centring_is_moving_each_speakers_frames(method, seed):
    frames = random_frames(seed)
    moved = [
        frame
        for root in ROOTS
        for frame in slow_tying.centred([frame for frame in frames if frame.context[2] in root.phones])
    ]
    centred, expected = build(frames, method=method, centre_speakers=True), build(moved, method=method)
    assert ties(centred, frames) == ties(expected, frames)
    gains = [[v.gain or 0 for v in tying.verdicts.values()] for tying in (centred, expected)]
    assert gains[0] == pytest.approx(gains[1], abs=1e-2)
    assert gains[0][0] != pytest.approx(
        next(iter(build(frames, method=method).verdicts.values())).gain, abs=0.1
    )


def test_cv_worked_example():
    """Each speaker is scored under the other: mean 1 off and variance 1 in a child, 26 in the parent."""
    frames = [f._replace(features=(f.features[0] - 99 * f.speaker,)) for f in worked_example(2)]
    children, parent = -0.5 * 8 * 2, -0.5 * 8 * (math.log(26) + 27 / 26)
    assert build(frames, ROOTS[:1], method="cv").verdicts[0][:2] == pytest.approx((children - parent, 0))


def test_cv_refuses_a_leaf_in_one_fold():
    frames = worked_example(2) + [Frame((0, 3, 1), 0, (5000.0 + step,)) for step in range(9)]
    alone = frozenset([(0, 3, 1)])
    assert alone in ties(build(frames, ROOTS[:1]), frames)
    assert alone not in ties(build(frames, ROOTS[:1], method="cv"), frames)


def test_a_speakers_frames_stay_in_one_fold_and_folds_are_even():
    seen = []

    class Watching(api.Criterion):
        by_speaker, folds = True, 3

        def threshold(self, occupancy, dimension):
            seen.append(sorted(occupancy))
            return 1e9

    sizes = [7, 40, 21, 12, 19, 22]
    frames = [Frame((0, 1, 1), speaker, (i,)) for speaker, size in enumerate(sizes) for i in range(size)]
    build(frames, ROOTS[:1], Watching())
    assert seen == [[40, 21 + 19, 22 + 12 + 7]]


@pytest.mark.parametrize("merge", [True, False])
@pytest.mark.parametrize("method", ["ml", "mdl", "stc", "cv"])
def test_one_growth_gives_the_tree_of_each_ceiling(method, merge):
    frames, rules = random_frames(2, alike=True), {"weight": 0.1, "threshold": 1, "merge": merge}
    settings = api.Settings(method, context_width=2, min_count=0, **rules)
    once = Growth(stats_of(frames), ROOTS, CLASSES, settings)
    once.grow(QUESTIONS)
    size = once.tying(None).tree.num_pdfs
    assert size > 6
    for ceiling in range(size + 3, 0, -2):
        assert once.tying(ceiling).tree == build(frames, method=method, max_leaves=ceiling, **rules).tree


def test_stc_with_one_speaker_is_mdl():
    frames = [frame._replace(speaker=0) for frame in random_frames(0)]
    assert build(frames, method="stc").tree == build(frames).tree


@pytest.mark.parametrize("merge", [True, False])
def test_ceiling_holds_and_the_free_size_is_reported(merge):
    frames = random_frames(2)
    free = build(frames, weight=0.3, merge=merge)
    for ceiling in range(1, free.tree.num_pdfs):
        held = build(frames, weight=0.3, merge=merge, max_leaves=ceiling)
        assert held.tree.num_pdfs == max(ceiling, len(ROOTS))
        assert held.leaves_without_ceiling == free.tree.num_pdfs > 5
    loose = build(frames, weight=0.3, merge=merge, max_leaves=free.tree.num_pdfs)
    assert (loose.tree, loose.leaves_without_ceiling) == (free.tree, None)


@pytest.mark.parametrize("method", ["ml", "mdl", "stc", "cv"])
def test_every_context_gets_a_pdf_and_ids_have_no_gaps(method):
    roots = [api.Root((5,), shared=False), *ROOTS]  # phone 5 has no data
    tree = build(random_frames(1), roots, method=method, threshold=3).tree
    contexts = np.array(list(itertools.product(range(2), range(6), range(1, 6))))
    assert set(tree.pdfs(contexts)) == set(range(tree.num_pdfs))


@pytest.mark.parametrize(
    ("settings", "stop"),
    [
        ({"weight": 100}, api.Stop.GAIN),
        ({"min_count": 3}, api.Stop.MIN_COUNT),
        ({"min_count": 3, "weight": 100}, api.Stop.GAIN),
        ({"quorum": 1}, api.Stop.SPEAKERS),
        ({"method": "ml", "threshold": 1, "max_leaves": 1}, api.Stop.MAX_LEAVES),
    ],
)
def test_reason_for_stopping(settings, stop):
    frames = [frame._replace(speaker=frame.context[1] - 1) for frame in worked_example(1)]
    assert build(frames, ROOTS[:1], **settings).stops == {stop: 1}


def test_own_criterion():
    class Bic(api.Criterion):
        def threshold(self, occupancy, dimension):
            return 2 * dimension * math.log(occupancy.sum())

    frames = random_frames(3)
    assert build(frames, criterion=Bic()).tree == build(frames, weight=2).tree != build(frames).tree


def test_groups_stand_in_for_speakers(tmp_path):
    frames = random_frames(4)
    (tmp_path / "groups").write_text("s0 f\ns1 m\ns2 f\n")
    grouped = api.with_groups(stats_of(frames), "groups").speakers
    expected = stats_of([frame._replace(speaker=frame.speaker % 2) for frame in frames]).speakers
    assert grouped.names == ("f", "m")
    assert np.array_equal(grouped.speaker, expected.speaker)
    assert grouped.moments == pytest.approx(expected.moments)


def test_phones_that_sound_alike_form_questions():
    rng = np.random.default_rng(0)
    means = {1: 0, 2: 50, 3: 3, 4: 53, 5: 60}
    frames = [Frame((0, 0, p), 0, (mean + rng.normal(),)) for p, mean in means.items() for _ in range(50)]
    clusters = api.PhoneClusters(
        stats_of(frames), [(phone,) for phone in range(1, 7)]
    )  # no class 1, no phone 6
    assert set(clusters.questions()) == {(1, 3), (2, 4, 5), (2, 4), *((phone,) for phone in range(1, 7))}
    assert {tuple(set(phones) - {6}) for phones in clusters.classes(3)} == {(1, 3), (2, 4), (5,)}
