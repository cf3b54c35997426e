"""YAML settings, and how they meet the flags of the Kaldi-named programs."""

import re
from dataclasses import fields
from pathlib import Path

import pytest
from helpers import ALIGNMENTS, CI_PHONES, MODEL, RUN, attempt, configured, refusal, same_bytes, sh

from steps_py import api
from steps_py.core.phones import PhoneNames
from steps_py.kaldi.options import parse_options

BUILD = "statetie build-tree {} out/treeacc data/lang/phones/roots.int out/questions.qst data/lang/topo tree"


def load(text, *assignments):
    Path("c.yaml").write_text(text)
    return api.load_settings("c.yaml", assignments)


def test_set_beats_the_file_which_beats_the_defaults():
    settings = load("weight: 2\nmax_leaves: 100\nmerge: no\n", "max_leaves=none", "quorum=5e-1")
    assert settings == api.Settings(weight=2, merge=False, quorum=0.5)


@pytest.mark.parametrize("method", ["ml", "mdl", "stc"])
def test_presets_are_the_defaults_of_their_method(method):
    assert api.load_settings(method) == api.Settings(method=method)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("method: mdl\nwieght: 2", "c.yaml, line 2: unknown setting wieght; the nearest is weight"),
        ("weight: heavy", "c.yaml, line 1: weight must be a number"),
        ("weight: nan", "weight must be a number"),
        ("weight: -1", "weight must be a number from 0"),
        ("weight: [1]", "weight must be a number"),
        ("max_leaves: 2.5", "max_leaves must be a whole number of at least 1, or none"),
        ("merge: 2", "merge must be true or false"),
        ("quorum: 1.5", "quorum must be a number from 0 to 1"),
        ("method: mld", "method must be one of ml, mdl, stc"),
        ("weight: 1\nweight: 2", "line 2: weight appears twice"),
        ("context_width: 1", "c.yaml, line 1: central_position is 1"),
        ("questions: [M, N]", "questions must be named lists of phones"),
        ("questions:\n  a: {b: c}", "line 2: a question is a list of phones"),
        ("questions:\n  a: []", "line 2: this question names no phones"),
        ("variance_floor: 0", "variance_floor must be a number from 1e-30"),
        ("method: stock", "line 1: method stock is for an enabled recipe"),
        ("tree: exp/tri1/tree", "line 1: a ready-made tree is for an enabled recipe"),
        ("overrides: [exp]", "line 1: overrides must be settings by folder"),
        ("overrides:\n  exp: stc", "line 2: expected lines of `key: value`"),
        ("overrides: &a\n  exp: {overrides: *a}", "an alias refers to itself"),
        ("overrides:\n  exp: {overrides: {}}", "line 2: an override cannot hold overrides"),
        ("weight=2", "expected lines of `key: value`"),
        ("a: [\n", "not valid YAML"),
        pytest.param("a: " + "[" * 2000, "nested", id="deep"),
    ],
)
def test_bad_setting(text, message):
    with pytest.raises(api.StatetieError, match=re.escape(message)):
        load(text)


def test_bad_settings_stop_a_run_before_it_writes(small_recipe):
    assert "--set wait=2: unknown setting wait" in refusal(f"{RUN} out --set wait=2")
    Path("c.yaml").write_text("questions:\n  nasal:\n    - M\n    - EN\n")
    assert "c.yaml, line 4: question nasal names EN" in refusal(f"{RUN} out --config c.yaml")
    assert "no line for these speakers" in refusal(f"{RUN} out --set speaker_groups=data/dev/utt2spk")
    assert not Path("out").exists()


def test_the_last_matching_override_holds():
    Path("c.yaml").write_text("weight: 2\noverrides: {exp/*: {weight: 3, merge: no}, exp/b: {method: stc}}")
    found = [api.load_settings("c.yaml", folder=folder) for folder in ("out", "exp/a/deep", "./exp/b/")]
    assert found == [
        api.Settings(weight=2),
        api.Settings(weight=3, merge=False),
        api.Settings(weight=2, method="stc"),
    ]
    assert api.load_settings("c.yaml", ["weight=4"], "exp/a").weight == 4


def test_phone_names_stay_text():
    assert load("questions: {q: [no, on, y, null, ~, 1, 01]}").questions == {
        "q": ("no", "on", "y", "null", "~", "1", "01")
    }


def test_a_name_covers_word_positions_and_stress():
    names = PhoneNames(dict(enumerate(["<eps>", "AA0_B", "AA1_B", "AA1_E", "a", "a1", "a_S", "#0"])))
    found = [names.matching(name) for name in ("AA", "AA1", "AA1_E", "a", "#0", "A")]
    assert found == [[1, 2, 3], [2, 3], [3], [4, 6], [], []]


def test_every_setting_is_documented():
    page = (Path(__file__).parents[1] / "docs/settings.md").read_text()
    keys = [*(field.name for field in fields(api.Settings)), "tree", "utt2spk", "overrides"]
    assert [key for key in keys if f"| `{key}` |" not in page] == []


def test_kaldis_option_rules():
    Path("opts").write_text("--max-leaves=5 # a comment\n--thresh=2\n")
    arguments = ["--Max_Leaves=7", "--config=opts", "--binary=F", "--binary", "in", "--thresh=9"]
    given, positional = parse_options(arguments, {"max-leaves": 0, "thresh": 1.0, "binary": True}, "here")
    assert given == {"max-leaves": 7, "thresh": 2.0, "binary": True, "config": "opts"}
    assert positional == ["in", "--thresh=9"]


@pytest.mark.parametrize(
    ("arguments", "status"), [("--help", 0), ("a b", 1), ("--thresh 5", 255), ("--x=1", 255)]
)
def test_kaldis_exit_statuses(arguments, status):
    result = attempt(f"statetie build-tree {arguments}")
    assert (result.returncode, result.stdout) == (status, "")


def test_flags_and_yaml(small_recipe):
    def build(flags, text):
        log = sh(BUILD.format(flags), **configured(text)).stderr
        return api.read_tree("tree").num_pdfs, log

    sh(f"{RUN} out")
    free = api.read_tree("out/tree").num_pdfs
    leaves, log = build("--max-leaves=150 --cluster-thresh=-1", "method: mdl")
    assert leaves == 150 and f"mdl would have chosen {free}" in log
    leaves, log = build("--max-leaves=150 --thresh=9", "max_leaves: none")
    assert leaves == free and "beats --max-leaves=150" in log and "no use for threshold" in log
    assert build("--cluster-thresh=0", "")[0] == build("", "merge: false")[0] > free
    assert build("--cluster-thresh=0", "merge: true")[0] == free
    assert build("--max-leaves=155 --cluster-thresh=0", "method: ml")[0] == 152
    assert build("--max-leaves=155", "method: ml\nmerge: false")[0] == 155
    assert "contradicts --context-width=3" in refusal(
        BUILD.format("--context-width=3"), **configured("context_width: 5")
    )
    assert "out/treeacc: the statistics have context width 3, not 5" in refusal(
        BUILD.format("--context-width=5")
    )
    assert "central position 0" in refusal(BUILD.format("--central-position=0"))


def test_the_five_programs_in_a_row_give_the_tree_of_run(small_recipe):
    stc = configured("method: stc\nquestions: {odd: S AA T}")
    sh(
        f"""echo --norm-means=false >exp/mono_ali/cmvn_opts; echo --delta-order=0 >exp/mono_ali/delta_opts
        {RUN} run --config settings.yaml --set check_features=false; mkdir out
        for job in 1 2; do
          statetie acc-tree-stats {CI_PHONES} {MODEL} scp:data/train/feats.scp \
            {ALIGNMENTS.replace("*", "'$job'")} $job.treeacc
        done
        statetie sum-tree-stats out/treeacc *.treeacc
        statetie cluster-phones out/treeacc data/lang/phones/sets.int - |
          cat - data/lang/phones/extra_questions.int |
          statetie compile-questions data/lang/topo - out/questions.qst
        {BUILD.format("")}""",
        **stc,
    )
    assert same_bytes("out/questions.qst", "run/questions.qst")
    assert same_bytes("tree", "run/tree")


def test_merge_keys():
    Path("c.yaml").write_text("""
        <<: {method: stc, weight: 9}
        weight: 2
        overrides:
          a: &first {weight: 3, quorum: 0.5}
          b: &second {weight: 4, min_count: 7}
          c: {<<: [*first, *second], quorum: 0.25}
    """)
    assert api.load_settings("c.yaml") == api.Settings("stc", weight=2)
    assert api.load_settings("c.yaml", folder="c") == api.Settings("stc", weight=3, quorum=0.25, min_count=7)
    assert load("questions: {<<: {a: M}, '<<': N}").questions == {"a": ("M",), "<<": ("N",)}
    with pytest.raises(api.StatetieError, match="line 1: << takes a mapping"):
        load("<<: 3")


def test_aliases_that_expand_past_the_limit_are_refused():
    questions = ", ".join(f"q{number}: *phones" for number in range(150))
    stages = ", ".join(f"s{number}: {{questions: *questions}}" for number in range(150))
    with pytest.raises(api.StatetieError, match="aliases expand past the limit of 2,000,000 characters"):
        load(f"questions: &questions {{q: &phones {'AA ' * 50}, {questions}}}\noverrides: {{{stages}}}")
    chain = "".join(f"  s{number + 1}: &a{number + 1} {{<<: *a{number}}}\n" for number in range(60))
    with pytest.raises(api.StatetieError, match="limit of 50 levels"):
        load(f"overrides:\n  s0: &a0 {{weight: 1}}\n{chain}")
