"""Kaldi's single-object files: statistics, questions, trees, topologies and models."""

import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from helpers import MODEL, chain_setup, kaldi_inputs, same_bytes, sh

from steps_py import api
from steps_py.kaldi.questions import write_questions
from steps_py.kaldi.topology import read_topology_file
from steps_py.kaldi.transitions import read_transition_model
from steps_py.pipeline.demo import DEMO_DATA

NESTED = (
    "ContextDependency 2 1 ToPdf TE 1 3 ( NULL SE 0 [ 2 ]\n{ CE 0 TE -1 2 ( CE 1 CE 2 ) } CE 3 )"
    " EndContextDependency"
)


def random_stats(seed, count=30):
    rng = np.random.default_rng(seed)
    contexts = rng.integers(1, 5, (count, 4))
    contexts[rng.random(count) < 0.3, 1::2] = api.ABSENT
    return api.StateStats(contexts, rng.integers(1, 999, (count, 5)) / 8, 0.25)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_statistics_round_trip(seed, binary):
    stats = random_stats(seed, count=1 + 2000 * (seed == 0) + seed * 9)
    api.write_stats("| gzip >acc.gz", stats, binary)
    again = api.read_stats("gunzip -c acc.gz |")
    assert np.array_equal(again.contexts, stats.contexts)
    assert np.array_equal(again.moments, stats.moments)
    assert again.variance_floor == 0.25


def test_nested_tree_with_holes():
    Path("tree").write_text(NESTED)
    api.write_tree("binary", api.read_tree("tree"))
    contexts = np.array(
        [[0, 2, 1], [0, 3, 1], [1, 0, 1], [2, 3, 1], [0, api.ABSENT, 1], [5, 9, 2], [0, 1, 0]]
    )
    assert api.read_tree("binary").pdfs(contexts).tolist() == [0, 1, 2, -1, -1, 3, -1]


def test_tree_of_any_depth():
    depth = 5000
    body = "".join(f"SE 0 [ {i + 1} ] {{ CE {i} " for i in range(depth)) + f"CE {depth} " + "} " * depth
    Path("tree").write_text(f"ContextDependency 1 0 ToPdf {body} EndContextDependency")
    api.write_tree("again", api.read_tree("tree"))
    assert api.read_tree("again").pdfs(np.array([[0, depth], [0, depth + 1]])).tolist() == [depth - 1, depth]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("kind", ["stats", "tree", "questions", "model"])
def test_damaged_files_give_only_our_error(kind, binary):
    Path("nested").write_text(NESTED)
    topology = read_topology_file(DEMO_DATA / "data/lang/topo")
    api.write_stats("stats", random_stats(1, 8), binary)
    api.write_tree("tree", api.read_tree("nested"), binary)
    write_questions("questions", api.compile_questions([(1, 2), (3,)], topology), binary)
    model = (DEMO_DATA / MODEL).read_bytes()
    model = model[: model.index(b"<DIMENSION>")] if binary else (DEMO_DATA / "data/lang/topo").read_bytes()
    Path("model").write_bytes(model)
    read = {
        "stats": api.read_stats,
        "tree": api.read_tree,
        "questions": api.read_questions,
        "model": read_transition_model if binary else read_topology_file,
    }[kind]
    whole = Path(kind).read_bytes().rstrip()
    rng = random.Random(0)
    for _ in range(150):
        Path("cut").write_bytes(whole[: rng.randrange(len(whole) - 1)])
        with pytest.raises(api.StatetieError, match=r"^cut, "):
            read("cut")
        changed = bytearray(whole)
        changed[rng.randrange(len(whole))] = rng.choice(b"\0\x7f\xff-9 ]")
        Path("changed").write_bytes(changed)
        with suppress(api.StatetieError):  # some changes leave a valid file
            read("changed")


@pytest.mark.kaldi
def test_binary_and_text_forms_are_kaldis(small_recipe):
    kaldi_inputs()
    sh("""
        build-tree treeacc data/lang/phones/roots.int questions.qst data/lang/topo tree
        copy-tree --binary=false tree tree.txt
        sum-tree-stats --binary=false treeacc.txt treeacc
        compile-questions --binary=false data/lang/topo questions.int questions.qst.txt""")
    for name, read, write in [
        ("tree", api.read_tree, api.write_tree),
        ("treeacc", api.read_stats, api.write_stats),
        ("questions.qst", api.read_questions, write_questions),
    ]:
        write("ours", read(name), True)
        assert same_bytes("ours", name)
        for source in (name, f"{name}.txt"):
            write("ours", read(source), False)
            assert Path("ours").read_text().split() == Path(f"{name}.txt").read_text().split()


@pytest.mark.kaldi
@pytest.mark.parametrize(("model", "topo"), [(MODEL, "data/lang/topo"), ("chain.mdl", "chain.topo")])
def test_transition_ids_mean_what_kaldi_says(recipe, model, topo):
    chain_setup()
    names = api.read_lang("data/lang").names
    expected = []
    for line in sh(f"show-transitions data/lang/phones.txt {model}").stdout.splitlines():
        if line.startswith("Transition-state"):
            phone = line.split()[4]
        else:
            expected.append((phone, "self-loop" in line))
    for name in (model, f"gmm-copy --binary=false {model} - |"):
        found = read_transition_model(name)
        assert list(zip([names[p] for p in found.phone[1:]], found.is_loop[1:], strict=True)) == expected
        assert found.topology == read_topology_file(topo)
