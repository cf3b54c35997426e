"""Regression classes within one language, and the stage script that adapts with them."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    LAUNCHER,
    RUN,
    attempt,
    checked_regtree,
    edit,
    mixture_sizes,
    model_on_tree,
    refusal,
    same_bytes,
    sh,
    word_test,
)

from steps_py import api
from steps_py.mapping.classes import Hierarchy, cluster_pdfs

ADAPT = f"'{Path(__file__).parents[1]}/local/adapt.sh'"
REGTREE = "statetie regtree --classes {} tri tri/final.mdl regtree"


def test_pdfs_cluster_by_where_they_lie():
    generator = np.random.default_rng(1)
    group = generator.permutation(np.arange(40) % 4)
    means = np.array([[0, 0], [0, 9], [90, 0], [90, 9]])[group] + generator.normal(0, 0.3, (40, 2))
    moments = np.c_[np.ones(40), means, means**2 + 1] * generator.uniform(50, 500, (40, 1))
    nested = cluster_pdfs(moments, 0.01, 256)
    for count, truth in [(1, group * 0), (2, group // 2), (4, group), (256, np.arange(40))]:
        nodes = nested.first(count).node_of_pdf
        assert np.array_equal(nodes[:, None] == nodes, truth[:, None] == truth)


def test_folding_keeps_who_backs_off_with_whom():
    def groups(parents, nodes):
        beneath = {}
        for pdf, node in enumerate(nodes):
            beneath.setdefault(("own", node), set()).add(pdf)
            while pdf not in beneath.setdefault(node, set()):
                beneath[node].add(pdf)
                node = parents[node]
        return set(map(frozenset, beneath.values()))

    generator = np.random.default_rng(2)
    for size in generator.integers(1, 15, 200):
        parents = [generator.integers(max(node, 1)) for node in range(size)]
        nodes = generator.integers(size, size=generator.integers(1, 8))
        assert groups(*Hierarchy(parents, nodes).regression_tree()) == groups(parents, nodes)


@pytest.fixture
def trained(small_recipe):
    sh(f"{RUN} tri")
    model_on_tree("tri", gaussians=700)


@pytest.mark.kaldi
def test_classes_expand_against_any_mixture_sizes(trained):
    fine = [int(line.split()[1]) for line in Path("tri/pdf2class.txt").read_text().splitlines()[2:]]
    for count in (1, 2, 7, 256):
        sh(f"{REGTREE.format(count)}; statetie regtree --classes {count} tri tri/1.mdl single")
        mixed, single = checked_regtree("regtree", "tri/final.mdl"), checked_regtree("single", "tri/1.mdl")
        assert [set(pdf) for pdf in mixed] == [set(pdf) for pdf in single] and mixed != single
        assert len({pdf[0] for pdf in single}) == min(count, len(single))
        assert len({(number, pdf[0]) for number, pdf in zip(fine, single, strict=True)}) == len(set(fine))
    sh("gmm-mixup --perturb-factor=0.5 --mix-up=1500 tri/final.{mdl,occs,mdl}")
    sh(REGTREE.format("7 --by-gaussian"))
    released = checked_regtree("regtree", "tri/final.mdl")
    assert len(set().union(*released)) == 7 and any(len(set(pdf)) > 1 for pdf in released)


@pytest.mark.kaldi
def test_text_models_and_stock_kaldis_folders(trained):
    edit(
        "tri/pdf2class.txt",
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n").replace(b" ", b"\t"),
    )
    sh(REGTREE.format(5))
    sh("statetie regtree --classes 5 tri 'gmm-copy --binary=false tri/final.mdl - |' text")
    assert same_bytes("regtree", "text")
    sh(f"rm tri/pdf2class.txt; {REGTREE.format(5)}")
    assert len(set().union(*checked_regtree("regtree", "tri/final.mdl"))) == 5


@pytest.mark.kaldi
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("cp exp/mono_ali/final.mdl tri", "the model has 119 pdfs, but the tree"),
        (
            "copy-tree --binary=false tri/tree{,}; sed -i 's/CE 5 /CE 6 /' tri/tree",
            "trained on another tree, which gives these phones other pdfs: A",
        ),
        ("sed -i '1s/sha256 ./sha256 x/' tri/pdf2class.txt", "pdf2class.txt is stale"),
        ("sed -i '5s/ .*/ 999/' tri/pdf2class.txt", "pdf2class.txt, line 5: expected pdf 2"),
        ("sed -i '$d' tri/pdf2class.txt", "pdfs, but tri/tree has"),
        ("truncate -s -99 tri/final.mdl", "ends too early"),
        ("copy-transition-model tri/1.mdl tri/final.mdl", "not a GMM model"),
    ],
)
def test_a_model_and_classes_that_do_not_belong_together(trained, change, cause):
    assert cause in refusal(f"{change}; {REGTREE.format(4)}")
    assert not Path("regtree").exists()


@pytest.mark.kaldi
@pytest.mark.parametrize(
    ("options", "speaker_adaptive"),
    [
        ("--supervision transcripts --nj 3", False),
        ("--supervision transcripts --type mllr", False),
        ("--supervision transcripts", True),
        ("--nj 2 --cmd ./launch", False),
    ],
)
def test_adapting_helps_unseen_speakers(trained, options, speaker_adaptive):
    word_test("data/one word", "tri")
    Path("launch").write_text(LAUNCHER)
    sh("chmod +x launch" + "; cp tri/final.{,ali}mdl" * speaker_adaptive)

    def adapted(extra):
        data = "data/dev" if "transcripts" in options else "'data/one word'"
        printed = sh(f"{ADAPT} {options} {extra} --test-data 'data/one word' {data} data/lang tri out").stdout
        logs = "".join(path.read_text() for path in Path("out/log").glob("decode.*.log"))
        likelihoods = re.findall(r"(?i)(?:overall|average) log-likelihood per frame (?:is|=) (\S+)", logs)
        return np.mean(list(map(float, likelihoods))), printed

    unadapted, printed = adapted("--min-count 1e9 --stack false")
    assert "Speakers left unadapted, with under 1e9 frames (--min-count): 2" in printed
    likelihood, printed = adapted("--classes 3")
    assert likelihood > unadapted + 0.005 * abs(unadapted)
    assert float(re.search(r"%WER (\S+)", printed)[1]) < 50
    assert Path("out/global.ark").exists() == speaker_adaptive
    assert Path("out/lat.1.gz").exists() == ("mllr" not in options)


@pytest.mark.kaldi
def test_the_stage_script_names_what_is_wrong(trained):
    for options, cause in [
        ("", "no such file: tri/graph/HCLG.fst"),
        ("--clases 3", "unknown option, or no value: --clases"),
        ("--type cmllr", "--type is fmllr or mllr"),
        ("--supervision transcripts --stop-stage 1 --classes 0", "classes must be from 1 to 256"),
    ]:
        result = attempt(f"{ADAPT} {options} data/dev data/lang tri out")
        assert result.returncode == 1 and cause in result.stderr
    assert "is a model directory" in attempt(f"{ADAPT} data/dev data/lang tri tri").stderr


@pytest.mark.kaldi
@pytest.mark.parametrize(
    "files", ["final.mdl", "final.mdl tree", "final.mdl tree 1.occs", "final.mdl pdf2class.txt"]
)
def test_a_model_without_occupancies_or_tree(trained, files):
    pdf_count = len(mixture_sizes("tri/final.mdl"))
    sh(f"mkdir bare equal; cd tri; cp final.occs 1.occs; cp {files} ../bare; cp final.mdl tree ../equal")
    Path("equal/final.occs").write_text(f"[ {'1 ' * pdf_count}]")
    sh("statetie regtree --classes 5 equal tri/final.mdl expected")
    assert "equal occupancies" in sh("statetie regtree --classes 5 bare bare/final.mdl regtree").stderr
    assert same_bytes("regtree", "expected")
    assert len(set().union(*checked_regtree("regtree", "tri/final.mdl"))) == 5


@pytest.mark.kaldi
@pytest.mark.parametrize("option", ["", "--by-gaussian"])
def test_small_classes_are_merged(trained, option):
    sh(REGTREE.format(f"64 --min-gaussians 50 {option}"))
    sizes = np.bincount(np.concatenate(checked_regtree("regtree", "tri/final.mdl")))
    assert len(sizes) > 3 and sizes.min() >= 50


@pytest.mark.kaldi
def test_mllr_classes_are_large_enough_or_reported(trained):
    command = f"{ADAPT} --type mllr --supervision transcripts --stop-stage 1 --min-count 100"

    def count_resets():
        return Path("out/log/estimate.1.log").read_text().count("Setting MLLR transform to unit")

    assert "reset to unit" not in sh(f"{command} data/dev data/lang tri out").stdout
    assert count_resets() == 0
    printed = sh(f"{REGTREE.format(64)}; {command} --regtree regtree data/dev data/lang tri out").stdout
    assert count_resets() > 0 and f"with data: {count_resets()}. Take fewer classes" in printed


@pytest.mark.kaldi
@pytest.mark.parametrize("symbol_index", [0, -1])
def test_transcripts_with_a_lexicon_that_has_disambiguation_symbols(trained, symbol_index):
    """prepare_lang.sh --unk-fst puts those symbols into L.fst, on the path of the unknown word.

    If Kaldi is not told of them, the first gives an empty graph, and any other is an error.
    """
    unknown_word = Path("data/lang/oov.int").read_text().strip()
    symbol = Path("data/lang/phones/disambig.int").read_text().split()[symbol_index]
    sh(f"""fstprint data/lang/L.fst |
          awk '$4 == {unknown_word} {{ print $1, 90000, {symbol}, $4; $1 = 90000; $4 = 0 }} 1' |
          fstcompile | fstarcsort --sort_type=olabel >L.fst; mv L.fst data/lang
        sed -i '1s/$/ unheardofword/' data/dev/text""")
    sh(f"{ADAPT} --supervision transcripts --stop-stage 1 data/dev data/lang tri out")
    assert "Empty decoding graph" not in Path("out/log/estimate.1.log").read_text()
    assert len(list(api.read_table("ark:out/transforms.ark", api.read_class_transforms))) == 2
