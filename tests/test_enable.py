"""`statetie enable` and `disable`: what they do to path.sh, and which build-tree a recipe then finds."""

import os
import random
import re
import shlex
import sys
from pathlib import Path

import pytest
from helpers import attempt, edit, refusal, sh, snapshot, write_script

from steps_py import api
from steps_py.swap.path_line import with_line, without_line

PATH_SH = b"export PATH=$KALDI:$PATH\nexport LC_ALL=C\n"


@pytest.fixture(autouse=True)
def stand_in_for_kaldi(tmp_path, monkeypatch):
    Path("kaldi").mkdir()
    Path("kaldi/build-tree").write_text("#!/bin/sh\necho stock\n")
    Path("kaldi/build-tree").chmod(0o755)
    monkeypatch.setenv("KALDI", str(tmp_path / "kaldi"))


def make(recipe="a", content=PATH_SH):
    Path(recipe).mkdir()
    Path(recipe, "path.sh").write_bytes(content)
    return recipe


def builder(recipe, shell="bash"):
    """Who answers to build-tree in a job that has nothing but path.sh."""
    job = f"env -i KALDI=$KALDI PATH=/usr/bin:/bin {shell} -c '. ./path.sh; . ./path.sh; build-tree --help'"
    result = attempt(f"cd {shlex.quote(recipe)}; {job}")
    if result.returncode:
        assert "stock" not in result.stdout
        return result.stderr
    return "statetie" if "statetie build-tree" in result.stderr else result.stdout.strip()


@pytest.mark.parametrize("recipe", ["a", "my recipe's $(touch hit) größe"])
@pytest.mark.parametrize("content", [PATH_SH, PATH_SH.strip(), b"set -eu # \xe4\n" + PATH_SH + b"\n\n"])
def test_there_and_back(recipe, content):
    Path(make(recipe, content), "path.sh").chmod(0o754)
    before, name = snapshot("."), shlex.quote(recipe)
    assert "now builds" in sh(f"statetie enable --config stc {name}").stdout
    enabled = snapshot(".")
    assert builder(recipe) == builder(recipe, "sh") == "statetie"
    assert len(Path(recipe, "path.sh").read_bytes().splitlines()) == len(content.splitlines()) + 1
    assert "already builds" in sh(f"statetie enable --config stc {name}").stdout
    assert snapshot(".") == enabled
    sh(f"statetie disable {name}")
    assert snapshot(".") == before and builder(recipe) == "stock"
    assert Path(recipe, "path.sh").stat().st_mode & 0o777 == 0o754
    assert "was not enabled" in sh(f"statetie disable {name}").stdout


def test_later_edits_stay():
    api.enable(make(content=PATH_SH.strip()))
    edit("a/path.sh", lambda text: b"# first\n" + text + b"export PATH=$KALDI:$PATH\n")
    Path("a/.statetie/notes").write_text("mine")
    assert api.enable("a") and builder("a") == "statetie"
    api.disable("a")
    assert Path("a/path.sh").read_bytes() == b"# first\n" + PATH_SH + b"export PATH=$KALDI:$PATH\n"
    assert os.listdir("a/.statetie") == ["notes"]


@pytest.mark.parametrize("link", ["ln -s ../a/path.sh b", "ln a/path.sh b"])
@pytest.mark.parametrize("order", ["ab", "ba"])
def test_recipes_that_share_path_sh(link, order):
    make(content=PATH_SH.strip())
    sh(f"mkdir b; {link}")
    first, second = order
    for action, recipe, expected in [
        (api.enable, first, ["statetie", "stock"]),
        (api.enable, second, ["statetie", "statetie"]),
        (api.disable, first, ["stock", "statetie"]),
        (api.disable, second, ["stock", "stock"]),
    ]:
        assert action(recipe) and not action(recipe)
        assert [builder(first), builder(second)] == expected
    assert Path("a/path.sh").samefile("b/path.sh") and Path("b/path.sh").read_bytes() == PATH_SH.strip()


def test_any_order_of_switching_restores_the_bytes():
    make("0")
    sh("for i in 1 2; do mkdir $i; ln -s ../0/path.sh $i; done")
    recipes, generator = [Path(name).resolve() for name in "012"], random.Random(3)
    for _ in range(200):
        content = original = bytes(generator.choices(b"a#\r\n\n\xff", k=generator.randrange(6)))
        for _ in range(6):
            content = generator.choice([with_line, without_line])(content, generator.choice(recipes))
        for recipe in generator.sample(recipes, 3):
            content = without_line(content, recipe)
        assert content == original


def test_a_moved_or_copied_recipe_stays_enabled():
    Path(make(), "own.yaml").write_text("method: stock")
    sh("statetie enable --config a/own.yaml a; cp -r a copy; mv a moved")
    assert sh("cd moved; . ./path.sh; build-tree 1 2 3 4 5").stdout == "stock\n"
    assert builder("copy") == builder("moved") == "statetie"
    sh("statetie disable moved")
    assert Path("moved/path.sh").read_bytes() == PATH_SH and builder("copy") == "statetie"


def test_the_recipes_own_python_is_not_used():
    make(content=PATH_SH + b"export PYTHONHOME=/nowhere PYTHONPATH=$PWD\n")
    sh("echo 'raise SystemExit(9)' >a/numpy.py; cp kaldi/build-tree kaldi/python3; statetie enable a")
    assert builder("a") == "statetie"


@pytest.mark.parametrize("loss", ["rm -r a/.statetie", "rm a/.statetie/bin/cluster-phones"])
def test_a_damaged_swap_never_falls_through(loss):
    api.enable(make())
    sh(loss)
    assert ".statetie is damaged" in builder("a")
    assert api.enable("a") and builder("a") == "statetie"
    sh(f"{loss}; statetie disable a")
    assert os.listdir("a") == ["path.sh"] and builder("a") == "stock"


def test_a_lost_environment_or_config_fails_the_stage():
    make()
    sh(f"ln -s '{sys.prefix}' env; echo 'weight: 2' >own.yaml")
    sh("env/bin/python -m steps_py enable --config own.yaml a; rm own.yaml")
    stage = "cd a; . ./path.sh; build-tree 1 2 3 4 5"
    assert "own.yaml: No such file" in refusal(stage)
    assert "env/bin/python has gone" in refusal(f"rm env; {stage}")


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (PATH_SH + b"return 0\n", "", "never reaches its last line"),
        (b"echo no Kaldi here >&2; exit 1\n", "", "exits before its end: no Kaldi here"),
        (PATH_SH, "--config gone.yaml", "cannot read gone.yaml"),
        (PATH_SH, "--config bad.yaml", "bad.yaml, line 2: unknown setting metod"),
    ],
)
def test_a_failed_enable_changes_nothing(content, options, cause):
    make(content=content)
    Path("bad.yaml").write_text("overrides:\n  exp/tri1: {metod: stc}\n")
    before = snapshot(".")
    assert cause in refusal(f"statetie enable {options} a")
    assert snapshot(".") == before


def test_folders_that_cannot_be_recipes():
    assert "cannot read kaldi/path.sh" in refusal("statetie enable kaldi")
    assert "colon" in refusal(f"statetie enable {make('a:b')}")


def read_stage_config(recipe):
    """The config that a stage of the recipe logs."""
    log = attempt(f"cd {recipe}; . ./path.sh; build-tree 1 2 3 4 5").stderr
    return re.search(r"Settings: (.*)", log)[1]


COPY_COMMANDS = {
    "git clone": "git -C a init -q; git -C a add -A; git -C a -c user.name=a -c user.email=a commit -qm a; "
    "git clone -q a copy",
    "cp -r *": "mkdir copy; cp -r a/* copy",
    "cp -rL *": "mkdir copy; cp -rL a/* copy",
}


@pytest.mark.parametrize("is_linked", [False, True])
@pytest.mark.parametrize("command", COPY_COMMANDS)
def test_a_copy_without_the_hidden_directory_never_falls_through(command, is_linked):
    make("template")
    sh(f"mkdir a; {'ln -s ../template/path.sh' if is_linked else 'cp template/path.sh'} a")
    sh(f"echo 'weight: 2' >a/own.yaml; statetie enable --config a/own.yaml a; {COPY_COMMANDS[command]}")
    for shell in ("bash", "sh"):
        assert "run statetie enable" in builder("copy", shell)
    assert "own.yaml" in sh("statetie enable copy").stdout
    assert Path(read_stage_config("copy")).samefile("copy/own.yaml")
    assert [builder(recipe) for recipe in ("a", "copy", "template")] == ["statetie", "statetie", "stock"]
    sh("statetie disable copy; statetie disable a")
    assert Path("a/path.sh").read_bytes() == Path("copy/path.sh").read_bytes() == PATH_SH
    assert "statetie.enabled" not in os.listdir("a") + os.listdir("copy")


@pytest.mark.parametrize(
    "later_lines",
    [b"export PATH=$KALDI:$PATH\n", b". ./tools.sh", b"PATH=$KALDI:/usr/bin:/bin\nreturn 0\n"],
)
def test_later_lines_cannot_put_kaldi_first(later_lines):
    api.enable(make())
    Path("a/tools.sh").write_bytes(PATH_SH)
    edit("a/path.sh", lambda text: text + b"COUNT=${COUNT-}x\n" + later_lines)
    assert builder("a") == builder("a", "sh") == "statetie"
    assert sh("cd a; set -u; . ./path.sh; echo $COUNT ${!statetie_*}").stdout == "x\n"


@pytest.mark.parametrize("config", ["stc", "own.yaml", "a/conf.yaml"])
def test_enable_keeps_the_earlier_config(config):
    make()
    sh(f"echo 'weight: 2' | tee own.yaml a/conf.yaml; statetie enable --config {config} a")
    expected = read_stage_config("a")
    assert "already builds" in sh("statetie enable a").stdout
    assert read_stage_config("a") == expected
    assert "default settings" in sh("statetie enable --config '' a").stdout


def write_version_1_files(recipe):
    """Enable the recipe as release 0.4.0 did, with its own my.yaml."""
    source = Path(__file__).parent / "released" / "enabled_recipe"

    def fill_in(name):
        text = (source / name).read_text()
        return text.replace("@RECIPE@", str(Path(recipe).resolve())).replace("@PYTHON@", sys.executable)

    Path(recipe, ".statetie/bin").mkdir(parents=True)
    Path(recipe, "my.yaml").write_text("weight: 2")
    edit(f"{recipe}/path.sh", lambda text: text + fill_in("marked_line.txt").encode())
    Path(recipe, ".statetie/path.sh").write_text(fill_in("path_script.txt"))
    for name in ("acc-tree-stats", "sum-tree-stats", "cluster-phones", "compile-questions", "build-tree"):
        write_script(f"{recipe}/.statetie/bin/{name}", fill_in("program.txt").replace("build-tree", name))


@pytest.mark.parametrize("upgrades", [False, True])
def test_a_recipe_that_version_1_enabled(upgrades):
    write_version_1_files(make())
    if upgrades:
        assert api.enable("a")
        assert Path("a/path.sh").read_bytes().count(b"keep it last") == 1
    assert builder("a") == "statetie" and Path(read_stage_config("a")).samefile("a/my.yaml")
    api.disable("a")
    assert Path("a/path.sh").read_bytes() == PATH_SH and sorted(os.listdir("a")) == ["my.yaml", "path.sh"]


def test_lines_of_both_versions_share_a_file():
    write_version_1_files(make())
    sh("mkdir b c; ln -s ../a/path.sh b; ln -s ../a/path.sh c; statetie enable b")
    edit("a/path.sh", lambda text: text + b"LATER=set\n")
    assert [builder(recipe) for recipe in "abc"] == ["statetie", "statetie", "stock"]
    assert [sh(f"cd {recipe}; set -u; . ./path.sh; echo $LATER").stdout for recipe in "abc"] == ["set\n"] * 3
