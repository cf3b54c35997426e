"""What commands may overwrite, and how they write."""

import os
import stat
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ALIGNMENTS,
    INPUTS,
    MODEL,
    REPOSITORY,
    RUN,
    attempt,
    count_pdfs,
    refusal,
    same_bytes,
    sh,
    snapshot,
)

from steps_py import api
from steps_py.core.files import reading_archive

GROWTH_INPUTS = "out/treeacc data/lang/phones/roots.int out/questions.qst data/lang/topo"
MAP = f"statetie map {INPUTS} {INPUTS}"
COMPARE = f"statetie compare --methods mdl --leaves none {INPUTS}"
COMMANDS_WITH_ONE_OUTPUT = [
    f"acc-tree-stats {MODEL} scp:data/train/feats.scp {ALIGNMENTS} {{}}",
    "sum-tree-stats {} out/treeacc",
    "cluster-phones out/treeacc data/lang/phones/sets.int {}",
    "compile-questions data/lang/topo out/questions.int {}",
    f"build-tree {GROWTH_INPUTS} {{}}",
    f"regtree --classes 4 exp/mono_ali {MODEL} {{}}",
    "report out {}",
    f"compare --methods mdl --leaves none --write 1 {{}} {INPUTS}",
]


@pytest.mark.parametrize("model_name", ["final.mdl", "25.mdl", "final.alimdl", "ali.1.gz"])
def test_tree_of_a_model_is_replaced_only_by_force(small_recipe, model_name):
    sh(f"{RUN} tri1; cp {MODEL} tri1/{model_name}; ln -s tri1 link")
    before, pdf_count = snapshot("tri1"), count_pdfs("tri1")
    for arguments in ("tri1", "link --stage 3", "tri1 --stop-stage 1"):
        error = refusal(f"{RUN} --set weight=3 {arguments}")
        assert f"/{model_name} depends on" in error and "--force" in error
    assert "depends on tri1/tree" in refusal(f"{COMPARE} --write 1 tri1/tree")
    assert snapshot("tri1") == before
    assert model_name in sh(f"{RUN} --set weight=3 --force tri1; ls tri1").stdout
    assert count_pdfs("tri1") < pdf_count


def test_stage_script_takes_force_and_replaces_its_own_initial_model(small_recipe):
    script = f"'{REPOSITORY}/local/build_tree.sh'"
    sh(f"{script} {INPUTS} tri1; cp {MODEL} tri1/1.mdl; {script} {INPUTS} tri1; cp {MODEL} tri1")
    assert "final.mdl depends on" in refusal(f"{script} --tree-config stc {INPUTS} tri1")
    sh(f"{script} --tree-config stc --force true {INPUTS} tri1")
    assert api.read_description("tri1")["summary"]["method"] == "stc"


@pytest.mark.parametrize("directory", ["data/lang", "data/lang_test", "data/train", "exp/mono_ali_dev"])
def test_run_does_not_write_into_other_kaldi_directories(small_recipe, directory):
    sh("cp -r data/lang data/lang_test")
    before = snapshot(directory)
    assert directory in refusal(f"{RUN} {directory}")
    assert snapshot(directory) == before


def test_demo_keeps_a_model_that_was_trained_in_it():
    sh("statetie demo d; cd d; cp exp/mono_ali/final.mdl exp/cv; echo edited >exp/mono_ali/cmvn_opts")
    before = snapshot("d")
    assert "d/exp/cv/final.mdl depends on" in refusal("statetie demo d")
    assert snapshot("d") == before


@pytest.mark.parametrize("command", COMMANDS_WITH_ONE_OUTPUT, ids=lambda command: command.split()[0])
def test_only_a_file_of_the_same_kind_is_replaced(small_recipe, command):
    sh(f"{RUN} out; cp {MODEL} model; cp data/lang/phones.txt page.html; ln -s model link; touch empty")
    before = snapshot(".")
    for output in ("model", "page.html", "link"):
        assert f"{output} exists and is not" in refusal("statetie " + command.format(output))
    assert snapshot(".") == before
    sh(f"statetie {command.format('empty')}; chmod 640 empty; statetie {command.format('empty')}")
    assert stat.S_IMODE(Path("empty").stat().st_mode) == 0o640


@pytest.mark.parametrize(
    "command",
    [
        "regtree --classes 4 out model model",
        "sum-tree-stats out/treeacc out/treeacc out/treeacc",
        "cluster-phones out/treeacc data/lang/phones/sets.int data/lang/../lang/phones/sets.int",
        f"compare --methods mdl --tree out/tree --write 1 hard_link {INPUTS}",
        f"map-transforms map {MODEL} {MODEL} ark:model ark,t:model",
    ],
    ids=lambda command: command.split()[0],
)
def test_an_input_is_never_an_output(small_recipe, command):
    sh(f"{RUN} out; cp {MODEL} model; ln out/tree hard_link")
    before = snapshot(".")
    assert "is an input of this command" in refusal(f"statetie {command}")
    assert snapshot(".") == before


@pytest.mark.parametrize(
    "command",
    [
        RUN,
        COMPARE,
        f"{MAP} --grow-trees",
        "statetie speech2vec segment --lang data/lang data/train exp/mono_ali",
    ],
    ids=["run", "compare", "map", "segment"],
)
def test_each_file_of_an_output_directory_is_checked(small_recipe, command):
    sh(f"{command} first; {command} first")
    outputs = [path for path in Path("first").rglob("*") if path.is_file() and "log" not in path.parts]
    assert len(outputs) >= 4
    for index, output in enumerate(outputs):
        foreign_file = Path(str(index), output.relative_to("first"))
        foreign_file.parent.mkdir(parents=True)
        foreign_file.write_text("my notes, in several words\n")
        assert f"{foreign_file} exists and is not" in refusal(f"{command} {index}")
        assert foreign_file.read_text() == "my notes, in several words\n"


def test_damaged_side_files_are_replaced(small_recipe):
    sh(f"{RUN} out; cp out/tree expected; echo damage | tee out/{{stages.json,tree.json,treeacc.speakers}}")
    sh(f"{RUN} out")
    assert api.read_stats("out/treeacc", speakers=True).speakers and same_bytes("out/tree", "expected")


def test_files_of_the_user_in_the_output_directory_stay(small_recipe):
    sh("mkdir -p out/{.finished,.partial-1,.jobs-1,log}")
    sh("echo mine | tee out/{.finished/tree,.partial-1/a,.jobs-1/a,.partial-2,log/notes}")
    before = snapshot("out")
    sh(f"{RUN} --nj 2 out")
    assert before.items() <= snapshot("out").items()
    assert count_pdfs("out") > 39


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="needs a second file system")
@pytest.mark.parametrize(("command", "linked"), [(RUN, "log"), (MAP, "input")], ids=["run", "map"])
def test_subdirectory_on_another_file_system(small_recipe, command, linked):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        sh(f"mkdir out; ln -s {other} out/{linked}; {command} out; {command} out; {command} expected")
        assert set(os.listdir(other)) >= set(os.listdir(f"expected/{linked}")) != set()
        assert sorted(os.listdir("out")) == sorted(os.listdir("expected"))


def test_output_pipe_that_dies_of_sigpipe_is_an_error(small_recipe):
    command = "statetie compile-questions data/lang/topo data/lang/phones/sets.int"
    assert "failed with status 141" in refusal(f"{command} '| cat >/dev/null; exit 141'")
    assert attempt(f"{command} '| cat >questions'").returncode == 0


def test_outputs_are_synced_before_renaming_and_keep_their_mode(small_recipe, monkeypatch):
    api.run(*INPUTS.split(), "out")
    Path("out/tree").chmod(0o600)
    synced_inodes, renamed_unsynced = set(), []
    fsync, replace = os.fsync, os.replace

    def record_fsync(descriptor):
        synced_inodes.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    def record_replace(source, target):
        if os.stat(source).st_ino not in synced_inodes and Path(target).parent.name == "out":
            renamed_unsynced.append(target)
        replace(source, target)

    monkeypatch.setattr(os, "fsync", record_fsync)
    monkeypatch.setattr(os, "replace", record_replace)
    api.run(*INPUTS.split(), "out", api.Settings(weight=2), stage=1)
    assert renamed_unsynced == []
    assert {Path("out").stat().st_ino, Path("out/tree").stat().st_ino} <= synced_inodes
    assert stat.S_IMODE(Path("out/tree").stat().st_mode) == 0o600


@pytest.mark.parametrize("error", [RuntimeError("CUDA out of memory"), ImportError("no module")])
def test_only_damage_is_called_damage(error):
    np.savez("model.npz", weights=np.arange(9))
    with pytest.raises(api.StatetieError) as raised, reading_archive(Path("model.npz"), "remove it"):
        raise error
    assert str(error) in str(raised.value)
    assert "damaged" not in str(raised.value) and "remove it" not in str(raised.value)
    os.truncate("model.npz", 100)
    with (
        pytest.raises(api.StatetieError, match="is damaged"),
        reading_archive(Path("model.npz"), "remove it"),
    ):
        raise error
