"""Inputs that do not belong together are refused, not turned into a tree."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import ALIGNMENTS, CI_PHONES, INPUTS, MODEL, RUN, attempt, refusal, same_bytes, sh

from steps_py import api

CMVN = (
    "apply-cmvn {} --utt2spk=ark:data/train/utt2spk scp:data/train/cmvn.scp scp:data/train/feats.scp ark:- |"
)
DELTAS = "add-deltas {} ark:- ark:- |"
LDA = "splice-feats  ark:- ark:- | transform-feats exp/tri2/final.mat ark:- ark:- |"
FMLLR = "transform-feats --utt2spk=ark:data/train/utt2spk ark:exp/tri3_ali/trans.1 ark:- ark:- |"


def format_log_command(log_name, *stages):
    """Return a command that writes a log as run.pl starts it."""
    header = f'# gmm-align-compiled --beam=10 final.mdl ark:- "ark,s,cs:{" ".join(stages)}" ark:ali'
    return f"mkdir -p log; echo '{header}' >log/{log_name}"


DEFAULT_DELTAS = CMVN.format(""), DELTAS.format("")
FEATURE_MISMATCHES = {
    "dimension": ("echo --delta-order=1 >delta_opts", "delta_opts or exp/mono_ali/final.mat is missing"),
    "splice_opts": ("echo >splice_opts", "final.mat is missing"),
    "final.alimdl": ("cp final.mdl final.alimdl", "trans.1 is missing"),
    "second transform": ("touch trans.2", "trans.1 is missing"),
    "LDA in the log": (format_log_command("align.1.log", CMVN.format(""), LDA), "final.mat is missing"),
    "fMLLR in the log": (
        format_log_command("align_pass2.1.log", *DEFAULT_DELTAS, FMLLR),
        "trans.1 is missing",
    ),
    "delta window in the log": (
        format_log_command("align.30.1.log", CMVN.format(""), DELTAS.format("--delta-window=3")),
        "delta_opts is missing",
    ),
    "CMVN in the log": (
        format_log_command("align.1.log", CMVN.format("--norm-vars=true"), DELTAS.format("")),
        "cmvn_opts does not match",
    ),
    "copied from SAT": (
        "mkdir -p log ../sat; echo matrices >../sat/trans.1; "
        "echo '# copy-int-vector \"ark:gunzip -c exp/sat/ali.1.gz |\" ark:-' >log/copy_ali_temp.1.log",
        "trans.1 is missing",
    ),
}


@pytest.mark.parametrize("mismatch", FEATURE_MISMATCHES)
def test_features_other_than_those_aligned(small_recipe, mismatch):
    change, cause = FEATURE_MISMATCHES[mismatch]
    sh(f"cd exp/mono_ali; {change}")
    for command in (f"{RUN} out", f"{RUN} --nj 2 out", f"statetie compare {INPUTS}"):
        assert f"exp/mono_ali/{cause}" in refusal(command)
    assert not Path("out/tree").exists()
    (error,) = [finding for finding in api.check(*INPUTS.split()) if finding.severity == "error"]
    assert cause in error.cause
    map_error = refusal(f"statetie map {INPUTS} {INPUTS} map")
    assert cause in map_error and "check_features" not in map_error
    sh(f"{RUN} --set check_features=false out")


def test_log_that_agrees_with_the_directory(small_recipe):
    log_command = format_log_command("align.1.log", CMVN.format("--norm-vars=false"), DELTAS.format(""))
    sh(f"{RUN} expected; (cd exp/mono_ali; {log_command}); {RUN} out")
    assert same_bytes("out/tree", "expected/tree")


@pytest.fixture
def swapped_stage(small_recipe):
    """exp/tri, as a stage of an enabled recipe leaves it."""
    sh(
        f"""mkdir exp/tri
        statetie acc-tree-stats {CI_PHONES} {MODEL} scp:data/train/feats.scp {ALIGNMENTS} exp/tri/treeacc
        statetie cluster-phones exp/tri/treeacc data/lang/phones/sets.int exp/tri/questions.int
        statetie compile-questions data/lang/topo exp/tri/questions.{{int,qst}}
        statetie build-tree exp/tri/treeacc data/lang/phones/roots.int exp/tri/questions.qst data/lang/topo \\
          exp/tri/tree
        rm exp/tri/treeacc; cp exp/tri/tree expected""",
        STATETIE_RECIPE=".",
    )


def write_other_alignments():
    """exp/other_ali has the same utterances and lengths, but one has the alignment of another."""
    shutil.copytree("exp/mono_ali", "exp/other_ali")
    alignments = dict(api.read_table(ALIGNMENTS.strip("'"), api.read_alignment))
    used = [line.split()[0] for line in Path("data/train/feats.scp").read_text().splitlines()]
    target, source = next(
        (target, source)
        for target in used
        for source in sorted(alignments.keys() - used)
        if len(alignments[target]) == len(alignments[source])
    )
    alignments[target] = alignments[source]
    Path("ali").write_text("".join(f"{key} {' '.join(map(str, ids))}\n" for key, ids in alignments.items()))
    sh("gzip <ali >exp/other_ali/ali.1.gz; echo 1 >exp/other_ali/num_jobs")


@pytest.mark.parametrize("stage", [2, 3])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("data/dev data/lang exp/mono_ali_dev", "DATA/feats.scp"),
        ("data/other_features data/lang exp/mono_ali", "DATA/feats.scp"),
        ("data/train data/lang exp/other_ali", "ALI_DIR/ali.*.gz"),
        (f"{INPUTS} --set variance_floor=0.5", "variance_floor"),
    ],
)
def test_statistics_of_a_swapped_stage_serve_only_their_inputs(swapped_stage, stage, arguments, cause):
    write_other_alignments()
    sh("cp -r data/train data/other_features; sed -i 's/$/[:,0:9]/' data/other_features/feats.scp")
    error = refusal(f"statetie run --stage {stage} {arguments} exp/tri")
    assert cause in error and "Run again with --stage 1" in error
    sh(f"{RUN} --stage 3 exp/tri")
    assert same_bytes("exp/tri/tree", "expected")


def test_statistics_without_any_record_are_verified_by_their_alignments(swapped_stage):
    sh("cd exp/tri; mv treeacc.kept treeacc; rm treeacc.usage treeacc.speakers tree.json")
    assert "ALI_DIR/ali.*.gz" in refusal("statetie run --stage 3 data/dev data/lang exp/mono_ali_dev exp/tri")
    assert "questions. Run again with --stage 2" in refusal(
        f"{RUN} --stage 3 --set 'questions={{odd: S AA}}' exp/tri"
    )
    sh(f"{RUN} --stage 3 exp/tri")
    assert same_bytes("exp/tri/tree", "expected")
    assert not any(role.startswith("DATA/") for role in api.read_description("exp/tri")["inputs"])


def test_max_lost_counts_frames_too(recipe):
    """The 59 longest of 1,194 utterances are under 5% of them."""
    alignments = dict(api.read_table(ALIGNMENTS.strip("'"), api.read_alignment))
    by_length = sorted(alignments, key=lambda utterance: len(alignments[utterance]))
    lengths = [len(alignments[utterance]) for utterance in by_length]
    Path("ali").write_text(
        "".join(f"{key} {' '.join(map(str, alignments[key]))}\n" for key in by_length[:-59])
    )
    sh("gzip <ali >exp/mono_ali/ali.1.gz; echo 1 >exp/mono_ali/num_jobs")
    expected = f"{sum(lengths[-59:]) / sum(lengths):.1%} of the frames"
    for command in (
        f"{RUN} out",
        f"{RUN} --nj 2 out",
        "statetie speech2vec segment --lang data/lang data/train exp/mono_ali words",
        f"statetie acc-tree-stats {MODEL} scp:data/train/feats.scp ark:ali acc; "
        "statetie sum-tree-stats sum acc",
    ):
        assert expected in refusal(command)
    (error, *_) = json.loads(attempt(f"statetie check --json {INPUTS}").stdout)["findings"]
    assert error["severity"] == "error" and expected in error["cause"]
    sh(f"{RUN} --set max_lost=0.2 out")
