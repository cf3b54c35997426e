"""Each fault gives one clear error, and the output folder stays as it was."""

from pathlib import Path

import numpy as np
import pytest
from helpers import ALIGNMENTS, MODEL, RUN, edit, refusal, sh, snapshot_outputs, write_archive

from steps_py import api

ARCHIVE = "mfcc/raw_mfcc_train.1.ark"
FAULTS = {
    "missing script": ("rm data/train/feats.scp", "cannot read data/train/feats.scp"),
    "missing archive": (f"rm {ARCHIVE}", "feats.scp, line 1: cannot read"),
    "missing alignments": ("rm exp/mono_ali/ali.2.gz", "cannot read exp/mono_ali/ali.2.gz"),
    "missing model": (f"rm {MODEL}", f"cannot read {MODEL}"),
    "truncated features": (f"truncate -s 2000000 {ARCHIVE}", "ends too early"),
    "truncated alignments": ("truncate -s 9000 exp/mono_ali/ali.2.gz", "ali.2.gz: truncated"),
    "truncated model": (f"truncate -s 3000 {MODEL}", "final.mdl, byte"),
    "failing pipe": (
        "sed -i '3s/ .*/ exit 7 |/' data/train/feats.scp",
        "line 3: the command `exit 7` failed",
    ),
    "nothing usable": (
        "for i in 1 2; do gzip </dev/null >exp/mono_ali/ali.$i.gz; done",
        "no usable utterance",
    ),
    "half lost": ("gzip </dev/null >exp/mono_ali/ali.2.gz", "above max_lost (0.05)"),
    "aligned twice": ("cp exp/mono_ali/ali.{1,2}.gz", "in two archives"),
    "no speaker": ("sed -i 1d data/train/utt2spk", "utt2spk lacks these utterances"),
    "other phones": ("sed -i s/^AA_B/XX_B/ exp/mono_ali/phones.txt", "another lang folder: AA_B XX_B"),
    "rootless phone": ("sed -i 2d data/lang/phones/roots.int", "no root: AA_B AA_E AA_I AA_S"),
    "misspelt root": ("sed -i 2s/split/spilt/ data/lang/phones/roots.int", "roots.int, line 2: expected"),
    "unknown phone": ("echo 9999 >data/lang/phones/extra_questions.int", "line 1: phone id 9999"),
    "unknown option": (
        "echo --norm-var=true >exp/mono_ali/cmvn_opts",
        "cmvn_opts: unknown option --norm-var",
    ),
    "wrong transform": ("echo '[ 1 2 ]' >exp/mono_ali/final.mat", "final.mat: a matrix of 2 columns"),
    "UTF-16": ("printf 'a\\0 \\0' >data/lang/phones.txt", "binary or UTF-16 data"),
    "empty phone table": (": >data/lang/phones.txt; rm exp/mono_ali/phones.txt", "phones.txt: no phones"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_broken_input(small_recipe, fault):
    damage, cause = FAULTS[fault]
    api.run("data/train", "data/lang", "exp/mono_ali", "old")
    before = snapshot_outputs("old")
    sh(damage)
    assert cause in refusal(f"{RUN} old")
    assert snapshot_outputs("old") == before
    assert cause in refusal(f"{RUN} new")
    assert not snapshot_outputs("new")


@pytest.mark.parametrize(("value", "jobs"), [(np.nan, 1), (np.inf, 2), (1e30, 1)])
def test_features_that_are_not_finite(small_recipe, value, jobs):
    key, matrix = next(api.read_table("scp:data/train/feats.scp", api.read_matrix))
    matrix[20, 3] = value
    write_archive("bad.ark", {key: matrix})
    sh(f"sed -i '1s/ .*/ bad.ark:{len(key) + 1}/' data/train/feats.scp")
    assert f"entry {key}: the features are NaN, infinite" in refusal(f"{RUN} out --nj {jobs}")
    assert not Path("out/treeacc").exists()


def test_a_few_lost_utterances_are_reported(small_recipe):
    edit("data/train/feats.scp", lambda text: text.replace(b"\n", b"[0:9]\n", 1))
    assert "1 with features and alignment of different lengths (allison-" in sh(f"{RUN} out").stderr


def test_the_alignment_folder_is_never_the_output(small_recipe):
    assert "is the alignment directory" in refusal(f"{RUN} exp/../exp/mono_ali/")


@pytest.mark.parametrize(
    ("features", "alignments"),
    [
        ("'scp:cat data/train/feats.scp; false |'", ALIGNMENTS),
        ("scp:data/train/feats.scp", ALIGNMENTS.replace(" |", " gone.gz |")),
    ],
)
def test_a_failing_pipe_keeps_earlier_statistics(small_recipe, features, alignments):
    Path("acc").write_text("BTS 0")
    assert "failed with status 1" in refusal(f"statetie acc-tree-stats {MODEL} {features} {alignments} acc")
    assert Path("acc").read_text() == "BTS 0"
