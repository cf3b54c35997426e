"""Our trees beside stock build-tree's, and in the hands of the stock programs that use them."""

import math
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from helpers import (
    ALIGNMENTS,
    FEATURES,
    MODEL,
    RUN,
    attempt,
    chain_setup,
    configured,
    kaldi_inputs,
    refusal,
    same_bytes,
    sh,
    text_table,
)

from steps_py import api

pytestmark = pytest.mark.kaldi
ROOTS = "data/lang/phones/roots.int"


def build_both(flags, roots=ROOTS, topo="data/lang/topo"):
    arguments = f"{flags} treeacc {roots} questions.qst {topo}"
    return sh(f"build-tree {arguments} kaldi; statetie build-tree {arguments} ours", STATETIE_CONFIG="ml")


def share_tied_alike():
    """The share of frames whose pdf holds exactly the same records in both trees."""
    stats = api.read_stats("treeacc")
    ours, kaldis = (api.read_tree(name).pdfs(stats.contexts).tolist() for name in ("ours", "kaldi"))
    pairs = list(zip(ours, kaldis, strict=True))
    in_both, in_ours, in_kaldis = Counter(pairs), Counter(ours), Counter(kaldis)
    alike = [in_both[a, b] == in_ours[a] == in_kaldis[b] for a, b in pairs]
    return stats.occupancy[alike].sum() / stats.occupancy.sum()


def test_ml_ties_as_kaldi_does(any_recipe):
    kaldi_inputs()
    for flags in [
        "--max-leaves=2000",
        "--max-leaves=2000 --cluster-thresh=0 --round-num-leaves=false",
        "--max-leaves=501 --cluster-thresh=0",
        "--thresh=500 --cluster-thresh=900 --round-num-leaves=false",
        "--max-leaves=10",
    ]:
        build_both(flags)
        assert share_tied_alike() >= 0.999, flags


@pytest.mark.parametrize("context", ["1 0", "2 1", "5 2"])
def test_ml_gives_kaldis_bytes_and_log_figure_at_other_widths(small_recipe, context):
    flags = "--context-width={} --central-position={}".format(*context.split())
    kaldi_inputs(flags)
    log = build_both(f"{flags} --verbose=1 --max-leaves=200").stderr
    assert same_bytes("ours", "kaldi")
    kaldis, ours = map(float, re.findall(r"just phones that were split, improvement is (\S+) per frame", log))
    assert ours == pytest.approx(kaldis, rel=1e-4)


@pytest.mark.parametrize("shape", ["mixed", "a root per phone"])
def test_ml_gives_kaldis_bytes_for_other_roots(recipe, shape):
    kaldi_inputs()
    sets = Path("data/lang/phones/sets.int").read_text().splitlines()
    kinds = ["not-shared not-split", "not-shared split", "shared split", "shared not-split", "shared split"]
    if shape == "mixed":
        lines = [f"{kinds[number % 5]} {phones}" for number, phones in enumerate(sets)]
    else:
        lines = [f"shared split {phone}" for phones in sets for phone in phones.split()]
    Path("roots").write_text("\n".join(lines) + "\n")
    build_both("--max-leaves=500", "roots")
    assert same_bytes("ours", "kaldi")


def test_ml_for_a_chain_topology(recipe):
    chain_setup()
    sh(f"""subsample-feats --n=3 {FEATURES} ark:feats
        acc-tree-stats --context-width=2 chain.mdl ark:feats ark:chain.ali treeacc
        statetie cluster-phones treeacc data/lang/phones/sets.int questions.int
        compile-questions --context-width=2 chain.topo questions.int questions.qst
        statetie compile-questions --context-width=2 chain.topo questions.int ours.qst""")
    assert same_bytes("ours.qst", "questions.qst")
    build_both("--context-width=2 --max-leaves=200", topo="chain.topo")
    assert same_bytes("ours", "kaldi")


def test_ml_refines_questions_as_kaldi_does(small_recipe):
    kaldi_inputs()
    build_both("--max-leaves=200")
    sh("mv ours unrefined; compile-questions --num-iters-refine=2 data/lang/topo questions.int questions.qst")
    build_both("--max-leaves=200")
    assert share_tied_alike() >= 0.999
    assert not same_bytes("ours", "unrefined")


def test_mdl_on_one_root_is_kaldi_at_that_threshold(any_recipe):
    kaldi_inputs()
    stats = api.read_stats("treeacc")
    for root in api.read_lang("data/lang").roots[3::15]:
        mine = [phone in root.phones for phone in stats.values(1)]
        api.write_stats(
            "one", api.StateStats(stats.contexts[mine], stats.moments[mine], stats.variance_floor)
        )
        Path("roots").write_text(f"shared split {' '.join(map(str, root.phones))}\n")
        threshold = 39 * math.log(stats.occupancy[mine].sum())
        files = "one roots questions.qst data/lang/topo"
        sh(f"build-tree --thresh={threshold} --cluster-thresh=0 --round-num-leaves=false {files} kaldi")
        sh(f"statetie build-tree {files} ours", **configured("method: mdl\nmerge: false\nmin_count: 0"))
        assert same_bytes("ours", "kaldi")
        assert api.read_tree("ours").num_pdfs > 3


@pytest.mark.parametrize("method", ["ml", "mdl", "stc"])
def test_stock_programs_accept_the_tree(any_recipe, method):
    sh(f"""{RUN} out --set method={method}
        gmm-init-model out/tree out/treeacc data/lang/topo 1.mdl
        convert-ali {MODEL} 1.mdl out/tree {ALIGNMENTS} ark:ali""")
    ids = dict(map(str.split, Path("data/lang/words.txt").read_text().splitlines()))
    unknown = Path("data/lang/oov.int").read_text().strip()
    lines = [line.split() for line in Path("data/dev/text").read_text().splitlines()[:20]]
    Path("text").write_text(
        "".join(f"{key} {' '.join(ids.get(w, unknown) for w in words)}\n" for key, *words in lines)
    )
    graphs = sh("""compile-train-graphs --read-disambig-syms=data/lang/phones/disambig.int \
        out/tree 1.mdl data/lang/L.fst ark:text ark:/dev/null""")
    assert "succeeded for 20 graphs, failed for 0" in graphs.stderr

    pdfs = text_table(sh("ali-to-pdf 1.mdl ark:ali ark,t:-").stdout)
    listed = Counter()
    for line in Path("out/state_map.txt").read_text().splitlines()[2:]:
        listed[int(line.split()[-2])] += int(line.split()[-1])
    assert listed == Counter(pdf for frames in pdfs.values() for pdf in frames)

    phones = text_table(sh("ali-to-phones --per-frame 1.mdl ark:ali ark,t:-").stdout)
    speaker_of = dict(map(str.split, Path("data/train/utt2spk").read_text().splitlines()))
    root_of = {int(p): line for line in Path(ROOTS).read_text().splitlines() for p in line.split()[2:]}
    in_pdf, in_root = defaultdict(set), defaultdict(set)
    for utterance, frames in pdfs.items():
        for pdf, phone in set(zip(frames, phones[utterance], strict=True)):
            in_pdf[pdf, root_of[phone]].add(speaker_of[utterance])
            in_root[root_of[phone]].add(speaker_of[utterance])
    incomplete = sum(speakers != in_root[root] for (_, root), speakers in in_pdf.items())
    assert (incomplete == 0) == (method == "stc")
    assert (
        f"leaves that miss one of their root's: {incomplete:,};" in Path("out/log/build_tree.log").read_text()
    )


def test_held_out_likelihood_is_kaldis(recipe):
    sh(f"{RUN} out; gmm-init-model out/tree out/treeacc data/lang/topo 1.mdl")
    features, alignments = FEATURES.replace("train", "dev"), ALIGNMENTS.replace("_ali", "_ali_dev")
    log = sh(f"""convert-ali {MODEL} 1.mdl out/tree {alignments} ark:ali
        gmm-acc-stats-ali 1.mdl {features} ark:ali /dev/null""").stderr
    unseen = api.accumulate("data/dev", "data/lang", "exp/mono_ali_dev")
    ours = api.held_out_likelihood(api.read_tree("out/tree"), api.read_stats("out/treeacc"), unseen)
    assert ours == pytest.approx(float(re.search(r"\(Gaussian only\) = (\S+)", log)[1]), abs=2e-3)


@pytest.mark.parametrize("context", ["", "--context-width=5 --central-position=2"])
def test_only_context_independent_phones_have_data(small_recipe, context):
    accumulate = f"acc-tree-stats {context} {{}} {MODEL} {FEATURES} {ALIGNMENTS} {{}}"
    kaldi_inputs(context)
    sh(f"mv treeacc full; {accumulate.format('--ci-phones=$(seq -s: 157)', 'treeacc')}")
    assert "only context-independent phones have data" in build_both(context).stderr
    assert same_bytes("ours", "kaldi")
    sh(f"statetie cluster-phones {context} treeacc data/lang/phones/sets.int sets.int")
    assert "Frames: 33,344" in sh("statetie show ours --stats treeacc").stdout
    for inputs in ("treeacc full", "full treeacc", "treeacc treeacc full"):
        sh(f"sum-tree-stats kaldi.acc {inputs}; statetie sum-tree-stats ours.acc {inputs}")
        assert same_bytes("ours.acc", "kaldi.acc")


def test_alignments_have_more_silence_states_than_the_topology(small_recipe):
    phones = " ".join(map(str, range(1, 158)))
    states = "".join(
        f"<State> {state} <PdfClass> {state} <Transition> {state} 0.5 <Transition> {state + 1} 0.5 </State>\n"
        for state in range(3)
    )
    Path("data/lang/topo").write_text(
        f"<Topology>\n<TopologyEntry> <ForPhones> {phones} </ForPhones>\n{states}"
        "<State> 3 </State> </TopologyEntry> </Topology>\n"
    )
    kaldi_inputs()
    build_both("--max-leaves=200")
    assert same_bytes("ours", "kaldi")
    assert "different HMMs: SIL" in sh(f"{RUN} out").stderr
    sh(f"""gmm-init-model out/tree out/treeacc data/lang/topo out/1.mdl
        convert-ali {MODEL} out/1.mdl out/tree {ALIGNMENTS} ark:/dev/null""")
    sh(f"sed -i '1s/^shared/not-shared/' {ROOTS}")
    arguments = f"treeacc {ROOTS} questions.qst data/lang/topo tree"
    assert attempt(f"build-tree {arguments}").returncode != 0
    assert "not-shared root, and pdf classes that the topology lacks: SIL" in refusal(
        f"statetie build-tree {arguments}"
    )


def test_chain_topology_needs_converted_alignments(small_recipe):
    chain_setup()
    assert "convert-ali" in refusal(f"cp chain.topo data/lang/topo; {RUN} out")
