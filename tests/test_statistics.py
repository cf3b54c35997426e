"""Accumulation, against Kaldi and against examples worked by hand."""

import gzip
import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ALIGNMENTS,
    CI_PHONES,
    FEATURES,
    MODEL,
    chain_setup,
    configured,
    refusal,
    same_bytes,
    sh,
    write_archive,
)

from steps_py import api
from steps_py.core.arrays import add_rows, sum_rows

# Phones 1 to 3 have one state each. Phone p has the self-loop 2p - 1 and the final arc 2p.
TINY_MODEL = """<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 2 3 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State>
</TopologyEntry> </Topology> <Triples> 3  1 0 0  2 0 1  3 0 2 </Triples>
<LogProbs> [ 0 0 0 0 0 0 0 ] </LogProbs> </TransitionModel>"""
TINY = "statetie acc-tree-stats {} model ark:feats ark:ali acc"


@pytest.fixture
def tiny():
    Path("model").write_text(TINY_MODEL)
    write_archive("feats", {"u": [[1], [2], [3], [4], [5]]})
    Path("ali").write_text("u 2 1 4 6 5\n")


def records(name="acc"):
    stats = api.read_stats(name)
    return dict(zip(map(tuple, stats.contexts.tolist()), stats.moments.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(20))
def test_add_rows_is_add_at(seed):
    rng = np.random.default_rng(seed)
    groups = int(rng.choice([1, 5, 200, 70_000]))
    source = rng.normal(size=(50, 3)) * 10.0 ** rng.integers(-9, 9, (50, 1))
    into, rows = (rng.random(400) ** 4 * groups).astype(int), rng.integers(0, 50, 400)
    target = rng.normal(size=(groups, 3))
    expected = target.copy()
    np.add.at(expected, into, source[rows])
    add_rows(target, into, source, rows)
    assert np.array_equal(target, expected)


@pytest.mark.parametrize("columns", [1, 3, 5000])
def test_sums_of_groups_longer_than_a_tile(columns):
    rng = np.random.default_rng(columns)
    source, into = rng.normal(size=(900, columns)), (rng.random(900) ** 3 * 200).astype(int)
    expected, target = np.zeros((2, 200, columns))
    np.add.at(expected, into, source)
    add_rows(target, into, source)
    assert np.array_equal(target, expected)
    assert np.allclose(sum_rows(200, into, source), expected)


@pytest.mark.parametrize("alignment", ["2 1 4 6 5", "1 2 4 5 6"], ids=["reordered", "loops first"])
def test_hard_worked_example(tiny, alignment):
    Path("ali").write_text(f"u {alignment}\n")
    sh(TINY.format("--ci-phones=3"))
    assert records() == {(0, 0, 1, 2): [2, 3, 5], (0, 1, 2, 3): [1, 3, 9], (0, -1, 3, -1): [2, 9, 41]}


@pytest.mark.parametrize("unfinished", [[], [7, 250]])
def test_utterances_keep_their_own_contexts_loop_order_and_faults(tiny, unfinished):
    rng, alignments, features, expected = np.random.default_rng(0), [], {}, {}
    for number in range(400):
        phones = (1 + rng.integers(1, 3, rng.integers(1, 6)).cumsum() % 3).tolist()
        step, ids, padded = rng.choice([1, -1]), [], [0, *phones, 0]
        for place, phone in enumerate(phones):
            length = rng.choice([1, 2, 200])
            ids += ([2 * phone] + [2 * phone - 1] * (length - 1))[::step]
            if number not in unfinished:
                context = (0, *padded[place : place + 3])
                expected[context] = expected.get(context, 0) + length * np.array([1, number, number**2])
        if number in unfinished:
            ids = [1, 2, 3]
        alignments.append(f"u{number} {' '.join(map(str, ids))}\n")
        features[f"u{number}"] = [[number]] * len(ids)
    Path("ali").write_text("".join(alignments))
    write_archive("feats", {name: features[name] for name in rng.permutation(list(features))})
    sh(TINY.format("") + " 2>log")
    assert records() == {context: sums.tolist() for context, sums in expected.items()}
    assert f"{400 - len(unfinished)} of 400 used" in Path("log").read_text()


def test_soft_worked_example(tiny):
    Path("post").write_text("u [ 2 1 ] [ 1 0.5 4 0.5 ] [ 4 0.75 6 0.25 ] [ ] [ 5 1 ]\n")
    sh(TINY.format("--posteriors=ark:post"))
    assert records() == {
        (0, 0, 1, 2): [1.5, 2, 3],
        (0, 1, 2, 3): [1.25, 3.25, 8.75],
        (0, 2, 3, 0): [1.25, 5.75, 27.25],
    }


def test_soft_mass_on_an_unaligned_phone_takes_the_aligned_neighbours(tiny):
    Path("ali").write_text("u 2 1 4 3 3\n")
    Path("post").write_text("u [ ] [ ] [ ] [ ] [ 3 0.5 5 0.5 ]\n")
    sh(TINY.format("--posteriors=ark:post"))
    assert records() == {(0, 1, 2, 0): [0.5, 2.5, 12.5], (0, 1, 3, 0): [0.5, 2.5, 12.5]}


@pytest.mark.parametrize(
    ("alignment", "cause"),
    [
        ("u 2 1 4 6 99", "transition id 99"),
        ("u 1 1 3 4 6", "does not follow the model's HMMs"),
        ("u 1 2 4 5 5", "does not follow the model's HMMs"),
        ("u 2 4", "as after frame subsampling"),
        ("u 2 4 6 5", "different lengths"),
        ("other 2", "1 with no alignment (u)"),
    ],
)
def test_unusable_alignment_is_explained(tiny, alignment, cause):
    Path("ali").write_text(alignment)
    assert cause in refusal(TINY.format(""))
    assert not Path("acc").exists()


@pytest.mark.kaldi
def test_same_bytes_as_kaldi(any_recipe):
    chain_setup()
    sh(f"copy-feats {FEATURES} ark:feats; subsample-feats --n=3 ark:feats ark:chain.feats")
    usual = f"{CI_PHONES} {MODEL} ark:feats {ALIGNMENTS}"
    for arguments in [
        f"--context-width=1 --central-position=0 {usual}",
        f"--context-width=2 --central-position=0 {usual}",
        f"--context-width=3 --central-position=1 {usual}",
        f"--context-width=5 --central-position=2 {usual}",
        f"--context-width=2 --central-position=1 {CI_PHONES} chain.mdl ark:chain.feats ark:- <chain.ali",
    ]:
        sh(
            f"acc-tree-stats {arguments} kaldi; statetie acc-tree-stats {arguments} ours",
            STATETIE_CONFIG="ml",
        )
        assert same_bytes("ours", "kaldi"), arguments


@pytest.mark.kaldi
def test_same_bytes_with_other_flags_and_in_sums(small_recipe):
    Path("map").write_text("".join(f"{phone} {1 + phone // 4}\n" for phone in range(1, 200)))
    sh(f"convert-ali --reorder=false {MODEL} {MODEL} exp/mono_ali/tree {ALIGNMENTS} ark:loops_first")
    for job, alignments in enumerate(["ark:loops_first", "'ark:gunzip -c exp/mono_ali/ali.2.gz|'"]):
        arguments = f"--phone-map=map --var_floor=0.3 --ci-phones=1:2 {MODEL} {FEATURES} {alignments}"
        sh(f"acc-tree-stats {arguments} {job}.acc; statetie acc-tree-stats {arguments} - >ours")
        assert same_bytes("ours", f"{job}.acc")
    sh("sum-tree-stats kaldi 1.acc 0.acc 1.acc; statetie sum-tree-stats ours 1.acc 0.acc 1.acc")
    assert same_bytes("ours", "kaldi")


@pytest.mark.kaldi
def test_posteriors_of_the_alignment_scale_its_statistics(small_recipe):
    for job in (1, 2):
        sh(f"""ali-to-post 'ark:gunzip -c exp/mono_ali/ali.{job}.gz|' ark:- |
               scale-post ark:- 0.5 'ark:|gzip >exp/mono_ali/post.{job}.gz'""")
    hard, soft = (
        api.accumulate("data/train", "data/lang", "exp/mono_ali", api.Settings(posteriors=posteriors))
        for posteriors in (False, True)
    )
    assert np.array_equal(soft.contexts, hard.contexts)
    assert np.array_equal(soft.moments, hard.moments / 2)


@pytest.mark.kaldi
@pytest.mark.parametrize(
    ("files", "pipe"),
    [
        ({}, "| add-deltas ark:- ark:-"),
        ({"cmvn_opts": "--norm-vars=true --skip-dims=0:3"}, "| add-deltas ark:- ark:-"),
        ({"cmvn_opts": "--reverse --norm-vars"}, "| add-deltas ark:- ark:-"),
        (
            {
                "cmvn_opts": "--norm-means=false",
                "delta_opts": "--delta-order=3 --delta-window=1 --truncate=9",
            },
            "| add-deltas $(cat exp/mono_ali/delta_opts) ark:- ark:-",
        ),
        (
            {"splice_opts": "--left-context=3 --right-context=1", "final.mat": (20, 65)},
            "| splice-feats --left-context=3 --right-context=1 ark:- ark:-"
            "| transform-feats exp/mono_ali/final.mat ark:- ark:-",
        ),
        (
            {"final.mat": (20, 118), "trans": (20, 21)},
            "| splice-feats ark:- ark:- | transform-feats exp/mono_ali/final.mat ark:- ark:-"
            "| transform-feats --utt2spk=ark:data/train/utt2spk ark:exp/mono_ali/trans.1 ark:- ark:-",
        ),
    ],
)
def test_features_are_made_as_kaldi_makes_them(small_recipe, files, pipe):
    rng = np.random.default_rng(0)
    for name, content in files.items():
        if name == "final.mat":
            rows = "\n".join(" ".join(map(str, row)) for row in rng.normal(size=content))
            Path("exp/mono_ali/final.mat").write_text(f"[\n{rows} ]\n")
        elif name == "trans":
            speakers = [line.split()[0] for line in Path("data/train/spk2utt").read_text().splitlines()]
            write_archive("exp/mono_ali/trans.1", {speaker: rng.normal(size=content) for speaker in speakers})
            sh("cp exp/mono_ali/trans.{1,2}")
        else:
            Path("exp/mono_ali", name).write_text(content)
    features = (
        "ark:apply-cmvn $(cat exp/mono_ali/cmvn_opts) --utt2spk=ark:data/train/utt2spk "
        f"scp:data/train/cmvn.scp scp:data/train/feats.scp ark:- {pipe} |"
    )
    sh(f"acc-tree-stats {CI_PHONES} {MODEL} {shlex.quote(features)} {ALIGNMENTS} acc")
    ours = api.accumulate("data/train", "data/lang", "exp/mono_ali", api.Settings(check_features=False))
    kaldis = api.read_stats("acc")
    assert np.array_equal(ours.contexts, kaldis.contexts)
    assert (np.abs(ours.moments - kaldis.moments) <= 1e-5 * np.abs(kaldis.moments).max(axis=0)).all()
    assert np.isclose(ours.moments, kaldis.moments, rtol=1e-5, atol=0).mean() > 0.9


@pytest.mark.kaldi
def test_subsampled_alignment_folder(small_recipe):
    chain_setup()
    folder = Path("exp/mono_ali")
    (folder / "ali.1.gz").write_bytes(gzip.compress(Path("chain.ali").read_bytes()))
    sh(f"cp chain.mdl {MODEL}; cp chain.topo data/lang/topo; echo 1 >{folder}/num_jobs")
    sh(f"echo 3 >{folder}/frame_subsampling_factor; subsample-feats --n=3 {FEATURES} ark:feats")
    sh(f"acc-tree-stats {CI_PHONES} chain.mdl ark:feats ark:chain.ali acc")
    ours = api.accumulate("data/train", "data/lang", folder, api.Settings(max_lost=0.2))
    assert ours.moments == pytest.approx(api.read_stats("acc").moments, rel=1e-4, abs=1e-2)


def test_each_speakers_cells_are_that_speakers_own_statistics(small_recipe):
    stats = api.accumulate("data/train", "data/lang", "exp/mono_ali", api.Settings(method="stc"))
    lines = Path("data/train/feats.scp").read_text().splitlines(keepends=True)
    assert len(stats.speakers.names) == 5
    for number, name in enumerate(stats.speakers.names):
        Path("data/train/feats.scp").write_text("".join(line for line in lines if line.startswith(name)))
        alone = api.accumulate("data/train", "data/lang", "exp/mono_ali")
        cells = stats.speakers.speaker == number
        assert np.array_equal(stats.contexts[stats.speakers.record[cells]], alone.contexts)
        assert np.array_equal(stats.speakers.moments[cells], alone.moments)


def test_side_file_must_be_there_whole_and_fresh(tiny):
    stc = configured("method: stc")
    assert "--utt2spk" in refusal(TINY.format(""), **stc)
    Path("utt2spk").write_text("u anna\n")
    sh(TINY.format("--utt2spk=ark:utt2spk") + "; statetie sum-tree-stats sum acc acc", **stc)
    cells = api.read_stats("sum", speakers=True).speakers
    assert (cells.names, cells.moments[:, 0].tolist()) == (("anna",), [4, 2, 4])
    sh("cp acc sum; head -c 200 acc.speakers >cut.speakers; cp acc cut; cp acc bare")
    for name, cause in [("sum", "stale"), ("cut", "damaged"), ("bare", "missing")]:
        assert f"{name}.speakers is {cause}" in refusal(f"statetie sum-tree-stats out {name}", **stc)
