"""`statetie check`, and the troubles that users of tree tools have reported."""

import gzip
import json
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ALIGNMENTS,
    CI_PHONES,
    MODEL,
    RUN,
    attempt,
    configured,
    edit,
    refusal,
    same_bytes,
    sh,
    write_archive,
)
from test_bad_input import FAULTS

from steps_py import api

FOLDERS = "data/train", "data/lang", "exp/mono_ali"
CHECK = f"statetie check {' '.join(FOLDERS)}"


def found(severity):
    return [str(finding) for finding in api.check(*FOLDERS) if finding.severity == severity]


def change_alignments(change):
    for path in Path("exp/mono_ali").glob("ali.*.gz"):
        lines = [
            f"{key} {' '.join(map(str, change(ids)))}\n"
            for key, ids in api.read_table(path, api.read_alignment)
        ]
        path.write_bytes(gzip.compress("".join(lines).encode(), 1))


def change_features(change):
    """And leave out CMVN, whose statistics no longer fit."""
    matrices = {key: change(m) for key, m in api.read_table("scp:data/train/feats.scp", api.read_matrix)}
    lines = []
    for key, matrix in matrices.items():
        write_archive(f"mfcc/{key}", {key: matrix})
        lines.append(f"{key} mfcc/{key}:{len(key) + 1}\n")
    Path("data/train/feats.scp").write_text("".join(lines))
    Path("exp/mono_ali/cmvn_opts").write_text("--norm-means=false")


def test_sound_inputs_have_no_errors_or_warnings(recipe):
    assert sh(CHECK).stdout.splitlines()[-1].startswith("Errors: 0, Warnings: 0")


@pytest.mark.parametrize("fault", FAULTS)
def test_what_stops_a_run_is_found_with_a_remedy(small_recipe, fault):
    damage, cause = FAULTS[fault]
    sh(damage)
    errors = [finding for finding in api.check(*FOLDERS) if finding.severity == "error"]
    assert any(cause.replace("no usable utterance", "max_lost") in error.cause for error in errors)
    assert all(error.remedy for error in errors) and len(errors) < 4


def test_all_faults_are_reported_at_once(small_recipe):
    small = [FAULTS[name] for name in ("misspelt root", "unknown phone")]
    deep = [FAULTS[name] for name in ("failing pipe", "half lost")]
    sh("; ".join(damage for damage, _ in small + deep).replace("3s/", "4s/"))
    result = attempt(f"{CHECK} --json")
    causes = " ".join(finding["cause"] for finding in json.loads(result.stdout)["findings"])
    assert result.returncode == 1 and all(
        cause.replace("line 3", "line 4") in causes for _, cause in small + deep
    )
    assert json.loads(attempt(f"{CHECK} --json --quick").stdout)["errors"] == 2
    more = [FAULTS[name] for name in ("no speaker", "other phones", "missing alignments")]
    result = attempt("; ".join(damage for damage, _ in more) + f"; {RUN} out")
    assert result.returncode == 1 and all(cause in result.stderr for _, cause in small + more)


def test_a_root_without_data_is_named_and_gets_a_pdf(recipe):
    edit("data/train/feats.scp", lambda text: b"".join(text.splitlines(keepends=True)[:3]))
    (warning,) = found("warning")
    summary = api.run(*FOLDERS, "out")
    assert summary.phones_of_empty_roots[0].removesuffix("_B") in warning.split()
    lang, tree = api.read_lang("data/lang"), api.read_tree("out/tree")
    assert {row["pdf"] for row in api.show_pdfs(api.Subject("out"))["pdfs"]} == set(range(tree.num_pdfs))
    states = [(c, 0, phone, 0) for phone, count in lang.class_counts.items() for c in range(count)]
    assert tree.pdfs(np.array(states)).min() == 0


def test_alignments_a_third_as_long(small_recipe):
    change_alignments(lambda ids: ids[::3])
    assert "frame subsampling" in found("error")[0]
    assert "frame_subsampling_factor" in refusal(f"{RUN} out")


def test_alignments_of_another_model(small_recipe):
    change_alignments(lambda ids: ids // 2 + 1)
    assert "probably another model" in found("error")[0]
    change_alignments(lambda ids: ids + 9000)
    (error,) = found("error")
    assert "aligned with another model?" in error and "198 more like it" in error


def test_a_tree_and_a_model_that_do_not_belong_together(small_recipe):
    tree = api.read_tree("exp/mono_ali/tree")
    swapped = [
        api.Leaf({7: 40, 40: 7}.get(n.pdf, n.pdf)) if isinstance(n, api.Leaf) else n for n in tree.nodes
    ]
    sh(f"statetie check --tree exp/mono_ali/tree --model {MODEL}")
    api.write_tree("exp/mono_ali/tree", api.DecisionTree(1, 0, swapped))
    result = attempt(f"statetie check --tree exp/mono_ali/tree --model {MODEL}")
    assert result.returncode == 1 and "gives these phones other pdfs: AA_B" in result.stdout
    assert "another tree" in found("warning")[0]


def test_features_unlike_the_models(small_recipe):
    Path("exp/mono_ali/delta_opts").write_text("--delta-order=1")
    assert "dimension 26, but exp/mono_ali/final.mdl has 39" in found("error")[0]


def test_a_phone_missing_from_the_topology(small_recipe):
    edit("data/lang/topo", lambda text: text.replace(b" 9 ", b" ", 1))
    name = api.Subject("exp/mono_ali").names[9]
    assert f"a root but no HMM: {name}" in found("error")[0]


def test_speed_perturbed_features_with_plain_alignments(small_recipe):
    sh(r"cd data/train; for f in feats.scp utt2spk; do sed -i 'p; s/^/sp0.9-/; p; s/0.9/1.1/' $f; done")
    error = refusal(f"{RUN} out --nj 3")
    assert "66.7%" in error and "398 with no alignment" in error and "raise max_lost" in error
    assert "speed-perturbed" in found("error")[0]


@pytest.mark.parametrize("in_recipe", [False, True])
def test_max_lost_holds_over_the_jobs_of_kaldis_programs(small_recipe, in_recipe):
    """The second job loses 3 in 11, which is under 5% of all; with a third it is more."""
    sh(f"""{RUN} out; cd data/train; head -190 feats.scp >1.scp
        (tail -8 feats.scp; head -3 feats.scp | sed s/^/x/) >2.scp
        head -20 feats.scp | sed '1!s/^/y/' >3.scp""")
    for job in "123":
        sh(f"statetie acc-tree-stats {CI_PHONES} {MODEL} scp:data/train/{job}.scp {ALIGNMENTS} {job}.acc")
    variables = {"STATETIE_RECIPE": "."} if in_recipe else {}
    grow = "statetie build-tree sum data/lang/phones/roots.int out/questions.qst data/lang/topo my.tree"
    sh(f"statetie sum-tree-stats sum [12].acc; {grow}; rm my.tree", **variables)
    error = refusal(f"statetie sum-tree-stats sum [123].acc; {grow}", **variables)
    assert "above max_lost (0.05): 198 of 220 used; 22 with no alignment" in error
    assert ("build-tree" in error) == in_recipe and not Path("my.tree").exists()
    sh(f"statetie sum-tree-stats sum [123].acc; {grow}", **variables, **configured("max_lost: 0.2"))
    sh(f"cp out/treeacc sum; {grow}")  # other statistics, for which the counts beside do not hold


def test_questions_that_can_never_split(small_recipe):
    lang = api.read_lang("data/lang")
    with Path("data/lang/phones/extra_questions.int").open("a") as questions:
        print(*lang.topology, file=questions)
        print(max(lang.names.names), file=questions)
    expected = (
        "extra_questions.int, line 10: this question can never split",
        "line 11: this question can never",
    )
    compiled = sh("statetie compile-questions data/lang/topo data/lang/phones/extra_questions.int q").stderr
    for said in (" ".join(found("warning")), sh(f"{RUN} out").stderr, compiled):
        assert all(words in said for words in expected)
    Path("own.yaml").write_text("questions:\n  fine: M\n  odd: [M,\n    QQ]\n")
    assert "own.yaml, line 4: question odd names QQ" in attempt(f"{CHECK} --config own.yaml").stdout


def test_phones_named_like_yaml_values(small_recipe):
    odd = dict(
        zip(
            ("AA_B", "AE_B", "AH_B", "AO_B", "AW_B", "AY_B"), ("no", "on", "y", "null", "~", "1"), strict=True
        )
    )
    ids = {name: phone for phone, name in api.read_lang("data/lang").names.names.items()}
    for path in ("data/lang/phones.txt", "exp/mono_ali/phones.txt"):
        Path(path).write_text("".join(f"{odd.get(name, name)} {phone}\n" for name, phone in ids.items()))
    Path("own.yaml").write_text("questions:\n  yes: [no, on, y, null, ~, 1]\n  a: ~\n  b: 1\n  c: null\n")
    sh(f"{RUN} out --config own.yaml")
    asked = [list(map(int, line.split())) for line in Path("out/questions.int").read_text().splitlines()[-4:]]
    assert asked == [[ids[name] for name in odd], [ids["AW_B"]], [ids["AY_B"]], [ids["AO_B"]]]
    assert api.Subject("out").phone_id("1") == ids["AY_B"]


@pytest.mark.kaldi
def test_a_one_state_topology_has_questions(small_recipe):
    phones = " ".join(map(str, api.read_lang("data/lang").topology))
    Path("data/lang/topo").write_text(
        f"<Topology> <TopologyEntry> <ForPhones> {phones} </ForPhones> <State> 0 <PdfClass> 0 "
        "<Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State> </TopologyEntry> </Topology>\n"
    )
    sh(f"""mkdir one; echo 1 >one/num_jobs; gmm-init-mono data/lang/topo 39 one/final.mdl one/tree
        convert-ali {MODEL} one/final.mdl one/tree {ALIGNMENTS} 'ark:| gzip >one/ali.1.gz'""")
    assert api.run("data/train", "data/lang", "one", "out").leaves > 60
    assert (
        sum(8 < len(line.split()) < 100 for line in Path("out/questions.int").read_text().splitlines()) > 20
    )


def test_statistics_of_another_width(small_recipe):
    sh(f"{RUN} out --set context_width=2")
    lists = "data/lang/phones"
    for command in (
        f"build-tree out/treeacc {lists}/roots.int out/questions.qst data/lang/topo my.tree",
        f"cluster-phones --context-width=3 out/treeacc {lists}/sets.int my.int",
    ):
        assert "out/treeacc: the statistics have context width 2, not 3" in refusal(f"statetie {command}")


@pytest.mark.parametrize("method", ["mdl", "cv"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m * 2.0**50, None),
        (lambda m: m * 2.0**-20, "vary less than variance_floor"),
        (lambda m: m + 1e8, "rounding swamps their variance: 0 1 2"),
    ],
)
def test_features_of_odd_scale(small_recipe, method, change, cause):
    change_features(lambda matrix: matrix * 64)  # clear of the variance floor
    settings = api.Settings(method)
    usual = api.run(*FOLDERS, "usual", settings)
    change_features(change)
    odd = api.run(*FOLDERS, "odd", settings)
    if cause:
        assert any(cause in warning for warning in odd.warnings) and cause in found("warning")[0]
    else:
        assert odd.leaves == pytest.approx(usual.leaves, abs=3) and odd.warnings == usual.warnings


def test_a_constant_dimension_changes_nothing(small_recipe):
    change_features(lambda matrix: matrix)
    sh(f"{RUN} usual --config ml")
    change_features(lambda matrix: np.column_stack([matrix, np.full(len(matrix), 3)]))
    assert "hardly count: 13 27 41" in sh(f"{RUN} odd --config ml --set check_features=false").stdout
    assert same_bytes("odd/tree", "usual/tree")


@pytest.mark.parametrize(
    ("read", "content"),
    [
        (api.read_tree, b"ContextDependency 1 0 ToPdf TE 0 2000000000 ("),
        (api.read_tree, b"ContextDependency 1 0 ToPdf CE 2000000000 EndContextDependency"),
        (api.read_stats, b"BTS 500000000 EV 2 -1 0 30 1 T GCL 1 0.01 [ 1\n 1 ]"),
        (api.read_stats, b"BTS 2000000000 EV 2 -1 0 1 1 T GCL 1 0.01 [ 1\n 1 ]"),
        (
            api.read_questions,
            b"\0B<Questions> <Key> \4\0\0\0\0<QuestionsForKey> " + struct.pack("<bibi", 4, 9, 4, 2**31 - 1),
        ),
    ],
)
def test_an_absurd_size_is_refused(read, content):
    Path("file").write_bytes(content)
    with pytest.raises(api.StatetieError, match=r"^file, (line|byte)"):
        read("file")


@pytest.mark.parametrize(
    "damage",
    [
        {"record": b"no array"},
        {"record": b"\x93NUMPY\x01\x00\x02\x00{\n"},
        {"speaker": [-1, 0]},
        {"names": [1]},
        {"moments": [[2.0, 0], [2.0, 0]]},
        {"record": [1, 0]},
    ],
)
def test_a_side_file_of_the_wrong_shape(damage):
    moments, cells = np.array([[2.0, 2, 4], [2, 22, 244]]), np.arange(2)
    speakers = api.SpeakerStats(("a",), cells, cells * 0, moments)
    api.write_stats("acc", api.StateStats(np.array([[0, 1], [0, 2]]), moments, speakers=speakers))
    with np.load("acc.speakers") as arrays:
        changed = dict(arrays) | damage
    with zipfile.ZipFile("acc.speakers", "w") as archive:
        for name, content in changed.items():
            with archive.open(f"{name}.npy", "w") as stream:
                stream.write(content) if isinstance(content, bytes) else np.save(stream, content)
    with pytest.raises(api.StatetieError, match="is damaged"):
        api.read_stats("acc", speakers=True)
