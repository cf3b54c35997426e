"""`statetie compare`, against separate runs and against Kaldi's likelihood."""

import csv
import json
import re
from pathlib import Path

import pytest
from helpers import FEATURES, MODEL, RUN, edit, refusal, same_bytes, sh

from steps_py import api

COMPARE = "statetie compare data/train data/lang exp/mono_ali"
DEV = "--dev data/dev exp/mono_ali_dev"


def rows_of(arguments):
    return json.loads(sh(f"{COMPARE} --format json {arguments}").stdout)["rows"]


def test_each_row_is_the_tree_of_a_run_with_its_settings(small_recipe):
    methods = "--methods ml,mdl:quorum=0.5,recommended --weights 0.5 --leaves 90,9000"
    rows = rows_of(f"{DEV} {methods} " + " ".join(f"--write {n} {n}.tree" for n in range(1, 7)))
    assert [row["max_leaves"] for row in rows] == [90, None] * 3
    assert rows[2]["name"] == "mdl:quorum=0.5:weight=0.5"
    for row in rows:
        preset, *own = row["name"].split(":")
        settings = api.load_settings(preset, [*own, f"max_leaves={row['max_leaves']}"])
        summary = api.run("data/train", "data/lang", "exp/mono_ali", "out", settings)
        assert same_bytes("out/tree", f"{row['row']}.tree")
        assert row["leaves"] == summary.leaves
        assert row["missing_a_speaker"] == round(
            summary.coverage.leaves_missing_a_speaker / summary.leaves, 4
        )


@pytest.mark.kaldi
def test_likelihoods_are_kaldis(recipe):
    sh(f"{RUN} out; gmm-init-model out/tree out/treeacc data/lang/topo 1.mdl")
    own, existing = rows_of(f"{DEV} --methods mdl --leaves none --tree out/tree")
    for column, data, alignments in (("train", "train", "mono_ali"), ("held_out", "dev", "mono_ali_dev")):
        log = sh(f"""convert-ali {MODEL} 1.mdl out/tree 'ark:gunzip -c exp/{alignments}/ali.*.gz |' ark:- |
            gmm-acc-stats-ali 1.mdl {FEATURES.replace("train", data)} ark:- /dev/null""").stderr
        kaldis = float(re.search(r"Gaussian only\) = (\S+)", log)[1])
        assert (
            own[f"{column}_likelihood"] == existing[f"{column}_likelihood"] == pytest.approx(kaldis, abs=2e-3)
        )


def test_holding_out_is_testing_on_those_speakers(small_recipe):
    result = json.loads(sh(f"{COMPARE} --format json --methods mdl,stc --leaves none").stdout)
    (speaker,) = result["held_out_speakers"]
    sh(f"""cp -R data/train data/held; cd data
        for pair in train:!= held:==; do
          awk "NR == FNR {{ s[\\$1] = \\$2; next }} s[\\$1] ${{pair#*:}} \\"{speaker}\\"" \\
            held/utt2spk held/feats.scp >new; mv new ${{pair%:*}}/feats.scp
        done""")
    by_hand = rows_of("--methods mdl,stc --leaves none --dev data/held exp/mono_ali")
    for row, expected in zip(result["rows"], by_hand, strict=True):
        assert row | {"seconds": 0} == pytest.approx(expected | {"seconds": 0})


def test_dominated_leaves_are_counted(small_recipe):
    result = api.compare(
        "data/train",
        "data/lang",
        "exp/mono_ali",
        {"m": api.Settings()},
        leaves=[],
        dev=("data/dev", "exp/mono_ali_dev"),
    )
    (row,) = result.rows
    stats, frames = api.accumulate("data/train", "data/lang", "exp/mono_ali"), {}
    pdfs, cells = row.tree.pdfs(stats.contexts), stats.speakers
    for record, speaker, (count,) in zip(cells.record, cells.speaker, cells.moments, strict=True):
        frames.setdefault(pdfs[record], [0] * 5)[speaker] += count
    assert 0 < row.dominated_by_one == sum(max(f) > sum(f) / 2 for f in frames.values()) / row.leaves


def test_the_config_overrides_presets_but_not_their_method(small_recipe):
    Path("own.yaml").write_text("method: ml\nweight: 3\nfolds: 3\nmerge_weight: 1")
    rows = rows_of(f"{DEV} --config own.yaml --methods mdl,cv,recommended,mdl:weight=1 --leaves none")
    expected = [
        api.Settings("mdl", weight=3),
        api.Settings("cv", folds=3, merge_weight=1),
        api.Settings("cv", folds=3, merge_weight=1, centre_speakers=True),
        api.Settings("mdl"),
    ]
    summaries = [api.run("data/train", "data/lang", "exp/mono_ali", "out", settings) for settings in expected]
    assert [row["leaves"] for row in rows] == [summary.leaves for summary in summaries]


def test_the_folder_has_every_format(small_recipe):
    Path("a$^$.yaml").write_text("weight: 2")
    printed = sh(f"{COMPARE} out --methods 'cv,a$^$.yaml' --leaves 60:100:20,5000").stdout
    assert printed == Path("out/compare.txt").read_text()
    assert "cv uses 5 folds of utterances" in printed and "cv has no rows for 5000" in printed
    rows = json.loads(Path("out/compare.json").read_text())["rows"]
    table = list(csv.DictReader(Path("out/compare.csv").read_text().splitlines()))
    assert [row["leaves"] for row in rows] == [int(row["leaves"]) for row in table]
    assert [row["leaves"] for row in rows[:3]] == [60, 80, 100]
    assert Path("out/compare.png").read_bytes().startswith(b"\x89PNG")


def test_a_lone_speakers_utterances_are_held_out(small_recipe):
    edit("data/train/feats.scp", lambda text: b"".join(re.findall(rb"(?m)^allison.*\n", text)))
    assert "some utterances of the only speaker" in sh(f"{COMPARE} --methods mdl,cv").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--leaves 5:1:1", "FIRST:LAST:STEP"),
        ("--leaves many", "--leaves: expected a whole number"),
        ("--leaves 1:99999999:1", "more than 1,000 sizes"),
        ("--set method=cv", "name the methods with --methods"),
        ("--methods mld", "cannot read mld"),
        ("--methods mdl:qourum=1", "the nearest is quorum"),
        ("--methods mdl,ml:context_width=2", "differ in context_width"),
        ("--tree exp/mono_ali/tree", "exp/mono_ali/tree does not fit"),
        ("--methods mdl --leaves none --write 2 t", "the table has 1 rows"),
    ],
)
def test_refusals(small_recipe, arguments, cause):
    assert cause in refusal(f"{COMPARE} {arguments}")


@pytest.mark.corpus
@pytest.mark.parametrize("any_recipe", ["mini_librispeech"], indirect=True)
def test_cv_and_a_quorum_on_unseen_speakers(any_recipe):
    stock_kaldis_best = -99.396  # recipes/mini_librispeech/RESULTS.md
    cv, quorum = rows_of(f"{DEV} --methods cv,mdl:quorum=0.5 --leaves none")
    assert cv["held_out_likelihood"] > stock_kaldis_best
    assert quorum["held_out_likelihood"] > stock_kaldis_best - 0.05
