"""Copies of a recording, by utt2uniq, count once."""

import gzip
import json
from pathlib import Path

import pytest
from helpers import (
    CI_PHONES,
    FEATURES,
    MODEL,
    RUN,
    configured,
    count_pdfs,
    refusal,
    same_bytes,
    sh,
)

from steps_py import api

RUN_ON_COPIES = "statetie run data/sp data/lang exp/sp_ali"
ALIGNMENTS = "'ark:gunzip -c exp/sp_ali/ali.1.gz |'"


def read_lines(path):
    return dict(line.split(maxsplit=1) for line in Path(path).read_text().splitlines())


def write_copies(list_copies):
    """Write data/sp and exp/sp_ali. `list_copies` gives an utterance's (name, speaker prefix, uniq id)s."""
    sh("mkdir data/sp exp/sp_ali; cp exp/mono_ali/final.mdl exp/sp_ali; echo 1 >exp/sp_ali/num_jobs")
    source = {name: read_lines(f"data/train/{name}") for name in ("feats.scp", "utt2spk", "cmvn.scp", "text")}
    alignments = dict(api.read_table("ark:gunzip -c exp/mono_ali/ali.*.gz |", api.read_alignment))
    tables = {name: {} for name in (*source, "utt2uniq", "ali")}
    for index, utterance in enumerate(source["feats.scp"]):
        speaker = source["utt2spk"][utterance]
        for name, speaker_prefix, uniq_id in list_copies(index, utterance):
            tables["feats.scp"][name] = source["feats.scp"][utterance]
            tables["text"][name] = source["text"][utterance]
            tables["utt2spk"][name] = speaker_prefix + speaker
            tables["cmvn.scp"][speaker_prefix + speaker] = source["cmvn.scp"][speaker]
            tables["utt2uniq"][name] = uniq_id
            tables["ali"][name] = " ".join(map(str, alignments[utterance].tolist()))
    for file_name, table in tables.items():
        Path("data/sp", file_name).write_text("".join(f"{key} {table[key]}\n" for key in sorted(table)))
    Path("exp/sp_ali/ali.1.gz").write_bytes(gzip.compress(Path("data/sp/ali").read_bytes(), 1))


def list_speed_copies(index, utterance):
    return [(prefix + utterance, prefix, utterance) for prefix in ("", "sp0.9-", "sp1.1-")]


def list_suffixed_copies(index, utterance):
    return [(utterance + suffix, "", utterance) for suffix in ("-sp0.9", "-sp1.0", "-sp1.1")]


def list_uneven_copies(index, utterance):
    prefixes = ["", *(f"rev{number}-" for number in range(9 if index % 4 == 0 else 0))]
    return [(prefix + utterance, prefix, utterance) for prefix in prefixes]


def list_copies_of_subsegments(index, utterance):
    """As subsegment_data_dir.sh leaves them, several different utterances have one id."""
    return [(prefix + utterance, prefix, f"recording{index // 2}") for prefix in ("", "sp0.9-")]


@pytest.mark.parametrize("method", ["mdl", "stc", "cv", "recommended"])
def test_three_copies_give_the_tree_of_one(small_recipe, method):
    write_copies(list_speed_copies)
    summary = sh(f"{RUN_ON_COPIES} --config {method} --nj 3 copies").stdout
    sh(f"{RUN} --config {method} single; {RUN_ON_COPIES} --config {method} --stage 3 copies")
    assert same_bytes("copies/tree", "single/tree")
    assert "grown from one of each recording, 33,344 frames" in summary
    copies, single = (api.read_description(name) for name in ("copies", "single"))
    assert copies["nodes"][0]["occupancy"] == 3 * single["nodes"][0]["occupancy"]
    assert copies["summary"]["gain_per_frame"] == pytest.approx(single["summary"]["gain_per_frame"])
    assert copies["summary"]["coverage"] == single["summary"]["coverage"]
    leaf = str(len(single["nodes"]) - 1)
    views = [
        json.loads(sh(f"statetie why --json {name} --node {leaf}").stdout) for name in ("copies", "single")
    ]
    assert views[0]["candidates"] == views[1]["candidates"]


@pytest.mark.parametrize(
    "list_copies", [list_suffixed_copies, list_uneven_copies, list_copies_of_subsegments]
)
def test_other_ways_of_copying(small_recipe, list_copies):
    write_copies(list_copies)
    sh(f"{RUN_ON_COPIES} copies; {RUN} single")
    assert count_pdfs("copies") == pytest.approx(count_pdfs("single"), rel=0.05)


def test_compare_counts_copies_once(small_recipe):
    write_copies(list_speed_copies)
    for options in ("", "--dev data/dev exp/mono_ali_dev"):
        command = f"statetie compare --methods mdl,cv --leaves none --format json {options}"
        copies, single = (
            [row["leaves"] for row in json.loads(sh(f"{command} {inputs}").stdout)["rows"]]
            for inputs in ("data/sp data/lang exp/sp_ali", "data/train data/lang exp/mono_ali")
        )
        assert copies == single


def test_record_of_copies_follows_the_data_directory(small_recipe):
    write_copies(list_speed_copies)
    sh(f"{RUN_ON_COPIES} out; cp -r out without_record; rm without_record/treeacc.originals")
    assert "Run again with --stage 1" in refusal(f"{RUN_ON_COPIES} --stage 3 without_record")
    pdf_count = count_pdfs("out")
    sh(f"rm data/sp/utt2uniq; {RUN_ON_COPIES} out; {RUN_ON_COPIES} --stage 3 out")
    assert count_pdfs("out") > 2 * pdf_count and not Path("out/treeacc.originals").exists()


@pytest.mark.kaldi
@pytest.mark.parametrize("method", ["ml", "mdl", "stc"])
def test_kaldi_named_programs(small_recipe, method):
    """The second job has only copies. `ml` uses them all, as Kaldi does."""
    write_copies(list_speed_copies)
    sh(f"{RUN} --config {method} single; mkdir -p data/sp/split2/{{1,2}}")
    for job, selection in ((1, "-v sp0.9"), (2, "sp0.9")):
        for name in ("feats.scp", "utt2spk", "cmvn.scp"):
            sh(f"grep {selection} data/sp/{name} >data/sp/split2/{job}/{name}")
    features = FEATURES.replace("data/train", "data/sp/split2/'$job'")
    commands = f"""
        for job in 1 2; do
          $prefix acc-tree-stats {CI_PHONES} {MODEL} {features} {ALIGNMENTS} $out/$job.acc
        done
        $prefix sum-tree-stats $out/treeacc $out/[12].acc
        $prefix build-tree $out/treeacc data/lang/phones/roots.int single/questions.qst data/lang/topo \\
          $out/tree"""
    sh(f"mkdir ours; {commands}", prefix="statetie", out="ours", **configured(f"method: {method}"))
    sh(f"mkdir kaldi; {commands}", prefix="", out="kaldi")
    assert same_bytes("ours/treeacc", "kaldi/treeacc")
    assert count_pdfs("ours") == pytest.approx(count_pdfs("kaldi" if method == "ml" else "single"), rel=0.02)


def test_mapping_counts_copies_once(small_recipe):
    write_copies(list_speed_copies)
    sh("cp exp/mono_ali/tree exp/sp_ali")
    command = "statetie map --grow-trees --set weight=1 {} data/train data/lang exp/mono_ali {}"
    sh(command.format("data/sp data/lang exp/sp_ali", "copies"))
    sh(command.format("data/train data/lang exp/mono_ali", "single"))
    for name in ("shared.tree", "tree"):
        assert same_bytes(f"copies/input/{name}", f"single/input/{name}")
