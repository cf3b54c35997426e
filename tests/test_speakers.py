"""Folds, copies of a recording, and the speaker rule, as users meet them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ALIGNMENTS,
    CI_PHONES,
    FEATURES,
    MODEL,
    RUN,
    configured,
    edit,
    refusal,
    relabel,
    same_bytes,
    sh,
)
from test_copies import list_speed_copies, write_copies

from steps_py import api


def leaves(folder):
    return api.read_tree(f"{folder}/tree").num_pdfs


def test_copies_of_a_recording_are_one_speaker(recipe):
    write_copies(list_speed_copies)
    run = "statetie run --config cv data/sp data/lang exp/sp_ali"
    assert "Speakers: 5;" in sh(f"{RUN} --config cv once").stdout
    assert "Speakers: 5;" in sh(f"{run} --nj 3 joined").stdout
    assert "Speakers: 15;" in sh(f"mv data/sp/utt2uniq .; {run} apart").stdout
    assert leaves("joined") == pytest.approx(leaves("once"), rel=0.1)
    assert leaves("apart") > 2 * leaves("once")
    assert "DATA/utt2uniq" in refusal(f"{run} --stage 3 joined")


@pytest.mark.kaldi
def test_a_job_finds_utt2uniq_above_its_split(small_recipe):
    write_copies(list_speed_copies)
    sh(
        f"""mkdir -p data/sp/split3/2; cd data/sp
        for f in feats.scp utt2spk cmvn.scp; do grep ^sp0.9 $f >split3/2/$f; done; cd -
        statetie acc-tree-stats {MODEL} {FEATURES.replace("data/train", "data/sp/split3/2")} \\
          'ark:gunzip -c exp/sp_ali/ali.1.gz |' acc""",
        **configured("method: cv"),
    )
    originals = sorted(line.split()[0] for line in Path("data/train/spk2utt").read_text().splitlines())
    assert np.load("acc.speakers")["names"].tolist() == originals


@pytest.mark.parametrize("speakers", [1, 2])
def test_fewer_speakers_than_folds(recipe, speakers):
    relabel(lambda utterance, speaker: "ab"[speakers > 1 and speaker > "b"])
    printed = sh(f"{RUN} --config cv one").stdout
    assert f"fewer speakers ({speakers}) than folds (5), so cv uses 5 folds of utterances" in printed
    assert f"Speakers: {speakers};" in printed and leaves("one") > 300
    sh(f"{RUN} --config cv --nj 3 three; cp -R one again; {RUN} --config cv --stage 3 again")
    assert same_bytes("one/tree", "three/tree") and same_bytes("one/tree", "again/tree")
    assert f"Speakers: {speakers};" in sh(f"{RUN} --config stc --stage 3 again").stdout
    assert "changed since stage 1 ran: folds" in refusal(f"{RUN} --config cv --set folds=7 --stage 3 again")


def test_groups_too_few_for_the_folds_serve_only_the_quorum(small_recipe):
    sh("awk '{ print $1, NR % 2 }' data/train/spk2utt >groups")
    printed = sh(f"{RUN} --config cv plain; {RUN} --config cv --set speaker_groups=groups grouped").stdout
    assert "fewer groups (2) than folds (5), so cv uses 5 folds of speakers" in printed
    assert same_bytes("plain/tree", "grouped/tree")


def test_one_utterance_cannot_be_cross_validated(recipe):
    edit("data/train/feats.scp", lambda text: text.splitlines()[0])
    assert "needs two speakers, or several utterances" in refusal(f"{RUN} --config cv out")


@pytest.mark.parametrize("rule", ["method=stc", "quorum=0.5"])
def test_each_utterance_its_own_speaker(small_recipe, rule):
    sh("cp data/train/utt2spk groups")
    relabel(lambda utterance, speaker: utterance)
    expected = "data/train/utt2spk makes each of its 1,194 utterances its own speaker"
    assert expected in refusal(f"{RUN} --set {rule} out")
    accumulate = f"statetie acc-tree-stats {CI_PHONES} {MODEL} scp:data/train/feats.scp {ALIGNMENTS} acc"
    assert expected in refusal(accumulate, **configured(rule.replace("=", ": ")))
    assert "Speakers: 5;" in sh(f"{RUN} --set {rule} --set speaker_groups=groups out").stdout
    grow = "statetie build-tree out/treeacc data/lang/phones/roots.int out/questions.qst data/lang/topo tree"
    assert "199 utterances its own speaker" in refusal(grow, STATETIE_CONFIG="settings.yaml")


def test_the_blocking_speaker_is_named_and_the_advice_helps(recipe):
    few = {line.split()[0] for line in Path("data/train/utt2spk").read_text().splitlines()[100:112]}
    relabel(lambda utterance, speaker: "brief" if utterance in few else speaker)
    printed = sh(f"{RUN} --set quorum=1 out").stdout
    refused, quorum = re.search(
        r"refused (\d+) splits, most often for lack of brief .* quorum: (\S+)", printed
    ).groups()
    blocked = json.loads(Path("out/tree.json").read_text())["summary"]["blocked"]
    assert blocked["splits"] == int(refused) > blocked["speakers"]["brief"] - 1 > int(refused) / 2
    assert float(quorum) == 0.8  # five of six
    before = api.read_description("out")["summary"]["leaves_before_merging"]
    sh(f"{RUN} --stage 3 --set quorum={quorum} out")
    assert api.read_description("out")["summary"]["leaves_before_merging"] > before + int(refused) / 2
    assert "speaker rule" not in sh(f"{RUN} --stage 3 out").stdout
