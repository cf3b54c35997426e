"""Messages state what is known, whole, with a hint that works."""

import json
import re
from pathlib import Path

import pytest
from helpers import ALIGNMENTS, INPUTS, MODEL, RUN, attempt, count_pdfs, edit, refusal, sh, write_archive

from steps_py import api


def run_check(options=""):
    return json.loads(attempt(f"statetie check --json {options} {INPUTS}").stdout)["findings"]


def test_rewritten_archive_is_one_error(recipe):
    matrices = dict(api.read_table("scp:data/train/feats.scp", api.read_matrix))
    write_archive("mfcc/raw_mfcc_train.1.ark", matrices)  # no longer compressed, so the offsets are stale
    (finding,) = run_check()
    assert finding["count"] > 1000
    assert "raw_mfcc_train.1.ark" in finding["cause"] and "was rewritten" in finding["cause"]


def test_check_lists_all_phones_with_little_or_no_data(recipe):
    edit("data/train/feats.scp", lambda text: b"".join(text.splitlines(keepends=True)[::100]))
    stats, names = api.accumulate(*INPUTS.split()), api.read_lang("data/lang").names
    frames = {name: 0 for name in names.names.values() if name[0] not in "<#"}
    for phone, occupancy in zip(stats.values(1).tolist(), stats.occupancy, strict=True):
        frames[names[phone]] += occupancy
    totals = {}
    for name, count in frames.items():
        totals[name.partition("_")[0]] = totals.get(name.partition("_")[0], 0) + count
    empty_roots = [name for name, total in totals.items() if not total]

    first, rare, positions = run_check()[:3]
    assert first["severity"] == "warning" and first["cause"].partition(": ")[2].split() == empty_roots
    assert rare["phones"] == {name: total for name, total in totals.items() if 0 < total < 100} != {}
    assert {*first["phones"], *positions["phones"]} == {name for name, count in frames.items() if not count}
    assert len(positions["phones"]) > 8
    rarest = min(rare["phones"], key=rare["phones"].get)
    assert f"frames: {rarest} ({totals[rarest]:g}) " in sh(f"statetie check {INPUTS}").stdout


def test_check_lists_all_lost_utterances_in_json(small_recipe):
    sh("sed -i '1,20s/$/[0:9]/' data/train/feats.scp")
    lost = [line.split()[0] for line in Path("data/train/feats.scp").read_text().splitlines()[:20]]
    assert f"({' '.join(lost)})" in run_check()[0]["cause"]


def test_digits_of_sampa_phones_are_not_stress(small_recipe):
    sampa = {b"EH": b"E", b"ER": b"E6", b"AO": b"'3", b"AA": b"a6", b"AE": b"a9"}
    sh(f"{RUN} expected")
    for path in ("data/lang/phones.txt", "exp/mono_ali/phones.txt"):
        edit(path, lambda text: re.sub(rb"(?m)^[A-Z]+", lambda name: sampa.get(name[0], name[0]), text))
    sh(f"{RUN} out; mkdir bare; cp out/tree out/phones.txt bare")
    expected = json.loads(sh("statetie show expected --json").stdout)["pdfs_of_phone"]
    expected = {sampa.get(name.encode(), name.encode()).decode(): count for name, count in expected.items()}
    for directory in ("out", "bare"):
        assert json.loads(sh(f"statetie show {directory} --json").stdout)["pdfs_of_phone"] == expected
    words = set(" ".join(re.findall(r"{(.*?)}", sh("statetie show out --node 0").stdout)).split())
    assert {"E", "E6", "'3"} <= words and words.isdisjoint({"'", "a", "*6", "*3"})


def test_stress_variants_in_one_root_are_grouped():
    names = ["<eps>", "AA0", "AA1", "B", "IY0", "IY1"]
    Path("phones.txt").write_text("".join(f"{name} {phone}\n" for phone, name in enumerate(names)))
    # Below each root, the question about stress also names a phone of another root.
    Path("tree").write_text(
        "ContextDependency 1 0 ToPdf SE 0 [ 1 2 ] { SE 0 [ 1 4 ] { CE 0 CE 1 } "
        "SE 0 [ 3 ] { CE 2 SE 0 [ 1 4 ] { CE 3 CE 4 } } } EndContextDependency"
    )
    assert api.show_summary(api.Subject("tree"))["pdfs_of_phone"] == {"AA": 2, "B": 1, "IY": 2}


def test_summary_tells_merging_from_rounding(recipe):
    command = "statetie run --config ml --set max_leaves=45 data/dev data/lang exp/mono_ali_dev"
    assert "45 grown, 44 after merging, 40 after rounding" in sh(f"{command} rounded").stdout
    sh(f"{command} --set round_leaves=false merged; {command} --set merge=false grown")
    assert [count_pdfs(name) for name in ("grown", "merged", "rounded")] == [45, 44, 40]


def test_why_does_not_guess_the_settings_of_a_tree_without_a_record(small_recipe):
    sh(f"""{RUN} out; mkdir bare; cp out/phones.txt out/questions.qst out/treeacc bare
        statetie build-tree out/treeacc data/lang/phones/roots.int out/questions.qst data/lang/topo \\
          bare/tree""")
    pdf = next(
        node["pdf"] for node in api.read_description("out")["nodes"] if node.get("stop") == "min_count"
    )
    subject = api.Subject("bare")
    views = [api.why(subject, leaves[0]) for leaves in list(subject.leaves_of_pdf.values())[::9]]
    assert not any(re.search("max.leaves|threshold|since", view["verdict"]) for view in views)
    assert {view["method"] for view in views} == {None}
    assert {candidate["threshold"] for view in views for candidate in view["candidates"]} == {None}
    assert "why growth stopped is unknown" in sh(f"statetie why bare --pdf {pdf}").stdout


def test_hint_for_a_posterior_of_the_wrong_length(small_recipe):
    utterances = [line.split()[0] for line in Path("data/train/feats.scp").read_text().splitlines()]
    Path("post").write_text("".join(f"{utterance} {'[ 1 1 ] ' * 9000}\n" for utterance in utterances[:3]))
    sh("sed -i '4,$d' data/train/feats.scp")
    command = (
        f"statetie acc-tree-stats --posteriors=ark:post {MODEL} scp:data/train/feats.scp {ALIGNMENTS} acc"
    )
    error = refusal(command)
    assert "Make the posteriors again" in error and "Align again" not in error


@pytest.mark.parametrize(("typed", "suggested"), [("ae", "AE_B AE_E AE_I AE_S"), ("sil_x", "SIL_")])
def test_suggested_phones_are_near_and_real(recipe, typed, suggested):
    error = refusal(f"statetie show exp/mono_ali --root {typed}")
    assert f"the nearest are {suggested}" in error and "<eps>" not in error


def test_overrides_that_match_nothing_are_logged(small_recipe):
    Path("own.yaml").write_text("overrides:\n  exp/trj*: {weight: 2}\n  exp/tri2: {weight: 3}\n")
    for directory, expected in (
        ("exp/tri1", "No override matches exp/tri1"),
        ("exp/tri2", "do not match it"),
    ):
        printed = sh(f"{RUN} --config own.yaml --stop-stage 1 {directory}").stdout
        for text in (printed, Path(directory, "log/check.log").read_text()):
            assert expected in text and '"exp/trj*" (own.yaml, line 2)' in text
