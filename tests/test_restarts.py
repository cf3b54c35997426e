"""Running again in one folder: after a change, a crash, a full disk, or beside another run."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from helpers import RUN, attempt, edit, environment, refusal, same_bytes, sh, snapshot_outputs, wait_until

from steps_py import api

FOLDERS = "data/train", "data/lang", "exp/mono_ali"


@pytest.mark.parametrize(
    ("change", "options", "accumulates"),
    [
        ("", "--set weight=2", False),
        ("touch mfcc/*;", "--set quorum=0.5 --nj 2", False),
        ("", "--stage 1", True),
        ("", "--config stc", True),
        ("", "--set context_width=2", True),
        ("echo >>mfcc/cmvn_train.ark;", "", True),
        ("echo >>out/treeacc;", "", True),
        ("rm out/treeacc.speakers;", "", True),
        (f"sed -i -E '1s/ (.*):(.*)/ tail -c +$((\\2+1)) \\1 |/' data/train/feats.scp; {RUN} out;", "", True),
    ],
)
def test_statistics_are_kept_only_if_nothing_has_changed(small_recipe, change, options, accumulates):
    sh(f"{RUN} out; {change} rm out/log/acc_tree.log; {RUN} out {options}; {RUN} fresh {options}")
    assert Path("out/log/acc_tree.log").exists() == accumulates
    assert same_bytes("out/tree", "fresh/tree")


def test_a_lower_max_lost_holds_for_kept_statistics(small_recipe):
    edit("data/train/feats.scp", lambda text: text.replace(b"\n", b"[0:9]\n", 1))
    assert "198 of 199 used" in sh(f"{RUN} out 2>/dev/null; {RUN} out --set weight=2").stderr
    for stage in (0, 3):
        assert "above max_lost (0)" in refusal(f"{RUN} out --stage {stage} --set max_lost=0")


def test_a_second_run_is_refused_and_a_killed_one_leaves_nothing(small_recipe):
    sh(f"{RUN} out; mkfifo waits; cp -R data/train data/slow; sed -i '1s/ .*/ waits/' data/slow/feats.scp")
    before = snapshot_outputs("out")
    command = "exec statetie run data/slow data/lang exp/mono_ali out"
    with subprocess.Popen(["bash", "-c", command], env=environment()) as first:
        try:
            wait_until(lambda: Path("out/.statetie-work/staging").exists() or first.poll() is not None)
            assert "another run of statetie is writing in out" in refusal(f"{RUN} out --set weight=2")
        finally:
            first.kill()
    assert before.items() <= snapshot_outputs("out").items()
    sh(f"{RUN} out")
    assert snapshot_outputs("out").keys() == before.keys()


@pytest.mark.parametrize("moved", [0, 5])
def test_a_run_killed_while_moving_its_files_in_is_completed(small_recipe, moved):
    sh(f"{RUN} out; sed -i 1d data/train/feats.scp; {RUN} whole")
    Path("dies.py").write_text(f"""
import os, pathlib
from steps_py import api
replace, moves = pathlib.Path.replace, []
def dying(path, target):
    moves.extend([path] * ("commit" in path.parts))
    return os._exit(9) if len(moves) > {moved} else replace(path, target)
pathlib.Path.replace = dying
api.run(*{FOLDERS}, "out")""")
    assert attempt("python dies.py").returncode == 9
    sh(f"{RUN} out --stage 3")
    assert sorted(os.listdir("out")) == sorted(os.listdir("whole"))
    assert all(same_bytes(path, f"out/{path.name}") for path in Path("whole").iterdir() if path.is_file())


@pytest.mark.parametrize("kilobytes", [0, 1500])
def test_a_full_disk(small_recipe, kilobytes):
    api.run(*FOLDERS, "out")
    before = snapshot_outputs("out")
    assert "File too large" in refusal(f"ulimit -f {kilobytes}; {RUN} out --stage 1 --config stc")
    assert snapshot_outputs("out") == before


def test_a_folder_of_the_first_release_still_serves(small_recipe):
    """It lacks the usage file, the later settings, and the later records of stage 1."""
    sh(f"{RUN} out; cp out/tree before; rm out/treeacc.usage")
    stages, described = (json.loads(Path("out", name).read_text()) for name in ("stages.json", "tree.json"))
    records = stages["stages"]
    del records["1, outputs"], records["1"]["folds"], records["1"]["the feature and CMVN archives"]
    del described["summary"]["blocked"]
    for key in ("folds", "merge_weight", "centre_speakers"):
        del described["settings"][key]
    Path("out/stages.json").write_text(json.dumps(stages))
    Path("out/tree.json").write_text(json.dumps(described))
    assert api.why(api.Subject("out"), len(described["nodes"]) - 1)["recorded"]
    sh(f"{RUN} out --stage 3")
    assert same_bytes("out/tree", "before")
