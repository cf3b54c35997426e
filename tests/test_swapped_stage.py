"""An enabled recipe, under the command lines of Kaldi's training scripts."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ALIGNMENTS,
    MODEL,
    RUN,
    chain_setup,
    edit,
    refusal,
    same_bytes,
    sh,
    snapshot_outputs,
    write_archive,
)

from steps_py import api

pytestmark = pytest.mark.kaldi

# As on a queue: nothing is inherited, and Kaldi's folder is put first each time path.sh is read.
REPLAY = f"env -i PATH=/usr/bin:/bin '{Path(__file__).parent}/replay.sh'"
OURS = {"treeacc.usage", "tree.json", "state_map.txt", "pdf2class.txt", "treeacc.kept", "treeacc.speakers"}
KALDIS = {"tree", "questions.int", "questions.qst", "phones.txt", "log", "1.mdl", "1.occs"}


@pytest.fixture(autouse=True)
def path_sh(small_recipe):
    Path("path.sh").write_text(f"export PATH='{Path(shutil.which('gmm-init-model')).parent}':$PATH\n")


def enable(text):
    Path("own.yaml").write_text(text)
    api.enable(".", "own.yaml")


def method_of(folder):
    return api.read_description(folder)["summary"]["method"]


@pytest.mark.parametrize("method", ["ml", "mdl", "stc", "cv"])
@pytest.mark.parametrize("script", ["deltas", "lda_mllt", "sat", "quick", "chain", "multiple_sources"])
def test_each_script_with_each_method(script, method):
    generator = np.random.default_rng(0)
    if script in ("chain", "multiple_sources"):
        chain_setup()
    np.savetxt("lda.mat", generator.normal(size=(20, 117)), header="[", footer="]", comments="")
    speakers = [line.split()[0] for line in Path("data/train/spk2utt").read_text().splitlines()]
    write_archive("trans", {name: np.eye(20, 21) + generator.normal(0, 0.02, (20, 21)) for name in speakers})
    api.enable(".", method)
    sh(f"{REPLAY} {script} exp/tri")

    assert set(os.listdir("exp/tri")) == KALDIS | OURS
    summary = api.read_description("exp/tri")["summary"]
    assert summary["method"] == method and 39 < summary["leaves"] <= 200
    assert f"number of pdfs {summary['leaves']}\n" in sh("gmm-info exp/tri/1.mdl").stdout
    assert summary["coverage"]["speakers"] == len(speakers)
    assert method != "stc" or summary["coverage"]["leaves_missing_a_speaker"] == 0
    assert " AA_I " in Path("exp/tri/state_map.txt").read_text()
    log = Path("exp/tri/log/build_tree.log").read_text()
    assert (
        float(re.search(r"Including just phones that were split, improvement is (\S+) per frame", log)[1]) > 0
    )


def test_overrides_choose_by_folder():
    sh(f"mkdir disk; ln -s ../disk exp/chain; {REPLAY} deltas exp/before")
    enable("""
        method: stc
        overrides:
          "exp/tri*": {method: stock}
          exp/tri2/: {method: ml}
          exp/chain/tree: {tree: exp/before/tree}
    """)
    sh(f"for dir in exp/tri1 ./exp/tri2/ $PWD/disk/tree exp/other; do {REPLAY} deltas $dir; done")
    assert same_bytes("exp/tri1/tree", "exp/before/tree") and set(os.listdir("exp/tri1")) == KALDIS
    assert same_bytes("disk/tree/tree", "exp/before/tree")
    assert [method_of(f"exp/{name}") for name in ("tri2", "chain/tree", "other")] == ["ml", "tree", "stc"]
    assert 'override "exp/tri2/" (' in Path("exp/tri2/log/build_tree.log").read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("cp exp/mono_ali/tree made", "central position are 1 and 0, but this stage's are 3 and 1"),
        ("sed -i s/^AA_B/XX_B/ made/phones.txt", "numbers these differently: AA_B XX_B"),
        ("echo 'ContextDependency 3 1 ToPdf TE 1 2 ( NULL CE 0 ) EndContextDependency' >made/tree", "no pdf"),
        ("rm made/tree", "cannot read made/tree"),
    ],
)
def test_a_ready_made_tree_must_fit(change, cause):
    sh(f"{RUN} made; {change}")
    enable("tree: made/tree")
    assert cause in refusal(f"{REPLAY} deltas exp/tri")
    assert not Path("exp/tri/tree").exists()


def test_the_tree_regrows_from_what_the_stage_left():
    enable("method: stc\nmax_leaves: none\nquestions: {odd: S AA T}")
    sh(f"{REPLAY} deltas exp/tri; cp exp/tri/tree first")
    inputs = "exp/tri/treeacc.kept data/lang/phones/roots.int exp/tri/questions.qst data/lang/topo"
    sh(f"statetie build-tree {inputs} again", STATETIE_CONFIG="own.yaml")
    assert same_bytes("again", "first")
    sh(f"{RUN} exp/tri --config own.yaml --stage 3")
    assert same_bytes("exp/tri/tree", "first")


def test_a_folder_that_stock_kaldi_retrained_is_not_explained():
    enable("method: mdl")
    sh(f"{REPLAY} deltas exp/tri; cp -r exp/tri exp/handed_over")
    enable("method: stock")
    sh(f"{REPLAY} deltas exp/handed_over; statetie disable .; {REPLAY} deltas exp/tri")
    assert set(os.listdir("exp/handed_over")) == KALDIS
    with pytest.raises(api.StatetieError, match="is stale"):
        api.read_description("exp/tri")
    before = snapshot_outputs("exp/tri")
    assert "exp/tri/tree has been replaced" in refusal(f"{RUN} exp/tri --stage 3")
    assert snapshot_outputs("exp/tri") == before


def test_speakers_that_cannot_be_found():
    accumulate = f". ./path.sh; acc-tree-stats {MODEL} scp:feats.scp {ALIGNMENTS} acc"
    shutil.copy("data/train/feats.scp", ".")
    enable("method: stc")
    assert "`utt2spk: FILE` in the YAML" in refusal(accumulate)
    enable("method: mdl")
    sh(accumulate)
    assert not Path("acc.speakers").exists()
    enable("method: stc\nutt2spk: data/train/utt2spk")
    sh(accumulate)
    assert len(api.read_stats("acc", speakers=True).speakers.names) == 5
    edit("data/train/utt2spk", lambda text: text.replace(b"allison-", b"other-"))
    assert "utt2spk lacks allison-" in refusal(accumulate)
    enable("method: mdl\nutt2spk: data/train/utt2spk")
    sh(accumulate)
    assert api.read_stats("acc", speakers=None).speakers is None


def test_stock_needs_kaldi():
    enable("method: stock")
    Path("loop").mkdir()
    Path("loop/build-tree").write_text('#!/bin/sh\nexec .statetie/bin/build-tree "$@"\n')
    stage = ".statetie/bin/build-tree 1 2 3 4 5"
    assert "not on the PATH" in refusal(f"PATH=$PWD/.statetie/bin:/usr/bin:/bin {stage}")
    assert "leads back to statetie" in refusal(f"chmod +x loop/*; PATH=loop:$PATH {stage}")


def test_sgmm_stage_enforces_max_lost_and_leaves_only_kaldis_files():
    enable("method: stc")
    sh(f"{REPLAY} sgmm exp/sgmm")
    expected = {"tree", "pdf2group.map", "treeacc", "questions.int", "questions.qst", "phones.txt", "log"}
    assert set(os.listdir("exp/sgmm")) == expected
    assert 100 < api.read_tree("exp/sgmm/tree").num_pdfs <= 200
    sh("gzip </dev/null >exp/mono_ali/ali.2.gz")
    assert "above max_lost (0.05)" in refusal(f"{REPLAY} sgmm exp/lost")
    assert not Path("exp/lost/tree").exists()


def test_a_training_script_may_retrain_its_directory():
    enable("method: mdl")
    sh(f"{REPLAY} deltas exp/tri; cp exp/tri/{{1,final}}.mdl")
    enable("method: stc")
    sh(f"{REPLAY} deltas exp/tri")
    assert method_of("exp/tri") == "stc"
