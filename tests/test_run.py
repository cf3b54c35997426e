"""`statetie run`, `statetie demo` and the stage script, as users call them."""

import hashlib
import json
import os
import pty
import re
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import pytest
from helpers import LAUNCHER, RUN, attempt, edit, refusal, same_bytes, sh, snapshot

from steps_py import api
from steps_py.pipeline.demo import DEMO_DATA

REPOSITORY = Path(__file__).parents[1]
STAGE_SCRIPT = f"'{REPOSITORY}/local/build_tree.sh'"
FOLDERS = "data/train data/lang exp/mono_ali"


def description(folder="out"):
    return json.loads(Path(folder, "tree.json").read_text())


def test_demo_compares_the_methods():
    rows = re.findall(r"(?m)^(ml|mdl|stc|cv) +(\d+) +(-\d+\.\d+) +(\d+)$", sh("statetie demo 'a b'").stdout)
    assert [row[0] for row in rows] == ["ml", "mdl", "stc", "cv"]
    for method, leaves, _, missing in rows:
        assert api.read_tree(f"a b/exp/{method}/tree").num_pdfs == int(leaves)
        assert (missing == "0") == (method == "stc")
    assert sum(path.stat().st_size for path in DEMO_DATA.rglob("*")) <= 5_000_000


def test_demo_leaves_a_users_folder_alone():
    Path("run.sh").touch()
    assert "not empty" in refusal("statetie demo .")
    assert os.listdir() == ["run.sh"]


def test_artifacts_describe_the_tree(small_recipe):
    result = sh(f"{RUN} out")
    assert result.stderr == ""
    tree, stats, described = api.read_tree("out/tree"), api.read_stats("out/treeacc"), description()
    assert f"Leaves: {tree.num_pdfs} by mdl" in result.stdout
    digest = hashlib.sha256(Path("out/tree").read_bytes()).hexdigest()
    header, _, *lines = Path("out/state_map.txt").read_text().splitlines()
    assert described["tree_sha256"] == digest and digest in header

    nodes = described["nodes"]
    assert nodes[0]["occupancy"] == stats.occupancy.sum() and nodes[0]["speakers"] == 5
    assert len(lines) == len(stats.contexts)
    for *window, pdf_class, pdf, _ in map(str.split, lines):
        node = nodes[0]
        while "pdf" not in node:
            question = described["questions"][node["question"]]
            if node["key"] < 0:
                yes = int(pdf_class) in question["pdf_classes"]
            else:
                yes = window[node["key"]] in question["phones"]
            assert "gain" not in node or node["gain"] > node["threshold"]
            node = nodes[node["children"][not yes]]
        assert node["pdf"] == int(pdf) and node["stop"]


def test_same_inputs_give_the_same_bytes(small_recipe):
    api.run(*FOLDERS.split(), "first", api.Settings(method="stc"))
    sh(f"{RUN} second --config stc --set weight=1", PYTHONHASHSEED="1")
    for path in Path("first").glob("*"):
        assert path.is_dir() or same_bytes(path, f"second/{path.name}"), path


@pytest.mark.parametrize("options", ["--nj 2", "--nj 5", "--nj 3 --cmd ./launch"])
def test_jobs_change_only_the_order_of_sums(small_recipe, options):
    Path("launch").write_text(LAUNCHER)
    sh(f"chmod +x launch; cp -r data/train 'data/$(false) JOB'; {RUN} one --config stc")
    sh(f"statetie run --config stc {options} 'data/$(false) JOB' data/lang exp/mono_ali many")
    one, many = (api.read_stats(f"{name}/treeacc", speakers=True) for name in ("one", "many"))
    assert np.array_equal(one.speakers.speaker, many.speakers.speaker)
    assert np.allclose(one.speakers.moments, many.speakers.moments, rtol=1e-12, atol=1e-9)
    assert same_bytes("one/tree", "many/tree")
    assert sorted(os.listdir("one")) == sorted(os.listdir("many"))


@pytest.mark.parametrize(
    ("change", "options", "kept"),
    [
        ("", "", 2),
        ("", "--set weight=2", 2),
        ("", "--config stc", 0),
        ("", "--set central_position=0", 0),
        ("sed -i 1d data/train/feats.scp;", "", 0),
        ("touch mfcc/raw_mfcc_train.1.ark;", "", 2),
        ("echo >>mfcc/raw_mfcc_train.1.ark;", "", 0),
    ],
)
def test_after_a_killed_job_only_missing_work_is_done(small_recipe, change, options, kept):
    Path("launch").write_text(LAUNCHER)
    launched = "--nj 4 --cmd ./launch"
    assert "job 1 3 of 4 did not finish" in refusal(f"chmod +x launch; {RUN} out {launched}", KILLED="1 3")
    assert [path.name for path in Path("out").glob("[!.]*")] == ["log"]
    sh(f"{change} {RUN} out {launched} {options}; {RUN} whole {launched} {options}")
    assert f"Jobs: {4 - kept} run, {kept} kept" in Path("out/log/acc_tree.log").read_text()
    assert ("earlier try" in Path("out/log/acc_tree.2.log").read_text()) == bool(kept)
    assert same_bytes("out/treeacc", "whole/treeacc")
    assert sorted(os.listdir("out")) == sorted(os.listdir("whole"))


def test_names_that_a_launcher_would_run_are_refused(small_recipe):
    assert "only letters" in refusal(f"{RUN} 'out;touch hit' --cmd bash")


def test_stages_one_at_a_time(small_recipe):
    sh(f"{RUN} whole --set weight=2; {RUN} out --stop-stage 0")
    assert not Path("out").exists()
    sh(f"{RUN} out --stop-stage 1; rm mfcc/*")
    assert not Path("out/questions.int").exists()
    sh(f"{RUN} out --stage 2 --stop-stage 2; {RUN} out --stage 3; {RUN} out --stage 3 --set weight=2")
    assert same_bytes("out/tree.json", "whole/tree.json")


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ("", "--set central_position=0", "central_position. Run again with --stage 1"),
        ("sed -i 1d data/train/feats.scp;", "", "DATA/feats.scp. Run again with --stage 1"),
        ("echo >>mfcc/raw_mfcc_train.1.ark;", "", "the feature and CMVN archives. Run again with --stage 1"),
        ("", "--set 'questions={nasal: [M, N]}'", "questions. Run again with --stage 2"),
        (
            f"sed -i 1d data/train/feats.scp; {RUN} out --stop-stage 1;",
            "",
            "treeacc. Run again with --stage 2",
        ),
        ("sed -i 1d out/questions.int;", "", "statetie compile-questions"),
        ("", "--config stc", "accumulate them again with that setting"),
    ],
)
def test_stale_stages_are_not_reused(small_recipe, change, options, cause):
    assert cause in refusal(f"{RUN} out; {change} {RUN} out --stage 3 {options}")


def test_own_questions_are_asked_by_name(small_recipe):
    Path("own.yaml").write_text("questions:\n  odd: [S, AA, T_B]\n  back vowels: UW OW AO AA ER R W L\n")
    sh(f"{RUN} out --config own.yaml")
    names = api.read_lang("data/lang").names
    listed = [
        {names[int(p)] for p in line.split()} for line in Path("out/questions.int").read_text().splitlines()
    ]
    assert {f"{phone}_{place}" for phone in ("S", "AA") for place in "BEIS"} | {"T_B"} in listed
    assert "back vowels" in [question.get("name") for question in description()["questions"]]


@pytest.mark.parametrize(
    ("options", "opening"),
    [
        ("--set max_leaves=3", "max_leaves is 3, but each of the 39 roots needs a leaf."),
        ("--set max_leaves=60", "raise max_leaves"),
        ("--set weight=1000", "lower weight and min_count"),
    ],
)
def test_a_small_tree_is_explained_first(small_recipe, options, opening):
    assert opening in sh(f"{RUN} out {options}").stdout.splitlines()[0]


def test_three_utterances_give_a_valid_tree(recipe):
    summary = sh(f"sed -i '4,$d' data/train/feats.scp; {RUN} out --config stc").stdout
    assert "fewer pdfs" in summary.splitlines()[0] and "(whole roots)" in summary
    assert api.read_tree("out/tree").num_pdfs >= 39


def test_files_as_people_save_them(small_recipe):
    sh(f"{RUN} clean --set weight=2")
    Path("own.yaml").write_text("method:\tmdl\nweight: 2 # größer\n")
    names = [
        "own.yaml",
        "data/lang/phones.txt",
        "data/lang/topo",
        "exp/mono_ali/phones.txt",
        "exp/mono_ali/num_jobs",
    ]
    for path in [*map(Path, names), *Path("data/lang/phones").iterdir(), *Path("data/train").iterdir()]:
        edit(
            path,
            lambda text: b"\xef\xbb\xbf" + text.replace(b" ", b" \t", 9).strip().replace(b"\n", b"\r\n\r\n"),
        )
    for path in names[1::2]:
        edit(path, lambda text: text.replace(b"AA_", "ɒ_".encode()))
    sh(f"{RUN} out --config own.yaml", LC_ALL="C")
    assert same_bytes("out/tree", "clean/tree")
    assert "ɒ_I" in Path("out/state_map.txt").read_text(encoding="utf-8")


def test_progress_shows_only_on_a_terminal():
    script = (
        "import time; from steps_py.core.progress import progress\n"
        "with progress('Accumulating', 'utterances', 2) as advance: time.sleep(0.5); advance(1)"
    )
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run([sys.executable, "-c", script], stderr=theirs, check=True)
    os.write(theirs, b"end")
    assert b"Accumulating" in os.read(ours, 4096)
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr == b""


def test_stage_script_without_kaldi(small_recipe):
    Path("path.sh").write_text(f"export PATH='{Path(sys.executable).parent}':/usr/bin:/bin:$UNSET\n")
    result = sh(f"{STAGE_SCRIPT} --tree-config '{REPOSITORY}/conf/stc.yaml' --nj 2 {FOLDERS} 'my out'")
    assert "Kaldi is not on the PATH" in result.stdout
    assert description("my out")["settings"]["method"] == "stc"
    before = snapshot("my out")
    assert attempt(f"{STAGE_SCRIPT} --tree-config gone.yaml {FOLDERS} 'my out'").returncode == 1
    assert snapshot("my out") == before


@pytest.mark.kaldi
def test_stage_script_writes_a_model(small_recipe):
    sh(f"{STAGE_SCRIPT} {FOLDERS} out; rm out/1.mdl; {STAGE_SCRIPT} --stage 4 {FOLDERS} out")
    assert f"number of pdfs {api.read_tree('out/tree').num_pdfs}\n" in sh("gmm-info out/1.mdl").stdout
    assert Path("out/1.occs").stat().st_size


def test_the_api_example_in_the_docs_runs(recipe):
    blocks = re.findall(r"(?s)```python\n(.*?)```", (REPOSITORY / "docs/api.md").read_text())
    scope = {}
    exec("\n".join(blocks), scope)
    assert scope["tying"].tree.num_pdfs > len(scope["lang"].roots)
