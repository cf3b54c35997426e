"""show, trace, why and diff: against Kaldi, against walking the tree, and against tree.json."""

import json
import re
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from helpers import CI_PHONES, FEATURES, RUN, chain_setup, edit, kaldi_inputs, refusal, sh
from random_trees import CLASSES, every_context, random_tree, walk

from steps_py import api
from steps_py.core.phones import PhoneNames
from steps_py.explain.value_sets import Shorthand, mask_of

NAMES = ["<eps>", "a", "b", "c", "d", "e"]


def view(command):
    return json.loads(sh(f"statetie {command} --json").stdout)


def subject_of(tree, folder="one"):
    """With a topology of three states beside it."""
    Path(folder).mkdir()
    api.write_tree(f"{folder}/tree", tree)
    Path(folder, "phones.txt").write_text("".join(f"{name} {i}\n" for i, name in enumerate(NAMES)))
    states = "".join(f"<State> {s} <PdfClass> {s} <Transition> {s + 1} 1 </State> " for s in CLASSES)
    Path(folder, "final.mdl").write_text(
        "<TransitionModel>\n<Topology> <TopologyEntry> <ForPhones> 1 2 3 4 5 </ForPhones> "
        f"{states} <State> 3 </State> </TopologyEntry> </Topology>"
    )
    return api.Subject(folder)


@pytest.mark.parametrize("seed", range(8))
def test_random_trees_survive_files_and_trace_as_they_walk(seed):
    tree, contexts = random_tree(seed, holes=True), every_context()
    api.write_tree("text", tree, binary=False)
    subject = subject_of(tree)
    assert subject.tree == api.read_tree("text") == tree
    assert tree.pdfs(np.array(contexts)).tolist() == [walk(tree, context) for context in contexts]
    for context in contexts[seed::5]:
        arguments = subject, [NAMES[phone] for phone in context[1:]], context[0]
        if walk(tree, context) < 0:
            with pytest.raises(api.StatetieError, match="has no branch for"):
                api.trace(*arguments)
        else:
            assert api.trace(*arguments)["pdf"] == walk(tree, context)


def every_window(count, width):
    """Rows of numbers below `count` in which every window occurs, also at either edge."""
    # De Bruijn's sequence: in order, the words that come before all their own rotations.
    words = [
        word
        for first in range(count)
        for word in [(first,), *((first, *rest) for rest in product(range(first, count), repeat=width - 1))]
        if len(word) == 1 or word[-1] > first
    ]
    cycle = [number for word in words for number in word] + [0] * (width - 1)
    rows = [cycle[start : start + 2000 + width] for start in range(0, len(cycle), 2000)]
    return [*rows, *product(range(count), repeat=2), *product(range(count))]


def kaldis_pdfs(model, width):
    """Every context that the phones can have, and the pdf that Kaldi's convert-ali gives it."""
    topology = api.read_gmm_model(model).transitions.topology
    phones, states = np.array(list(topology)), np.array([len(hmm) - 1 for hmm in topology.values()])
    Path("numbers").write_text("".join(f"{phone} {phone}\n" for phone in [0, *phones]))
    passes = np.zeros((len(phones), states.max()), int)
    for part in sh(f"show-transitions numbers {model}").stdout.split("phone = ")[1:]:
        phone, state = map(int, re.match(r"(\d+) hmm-state = (\d+)", part).groups())
        passes[phones == phone, state] = re.search(rf"id = (\d+) p = \S+ \[{state} -> {state + 1}]", part)[1]
    contexts = []
    with Path("all.ali").open("wb") as stream:
        for number, row in enumerate(map(np.array, every_window(len(phones), width))):
            at, state = np.nonzero(passes[row])
            fields = np.zeros(1 + len(at), [("size", "i1"), ("value", "<i4")])
            fields["size"], fields["value"] = 4, np.append(len(at), passes[row][at, state])
            stream.write(b"u%d \0B" % number + fields.tobytes())
            padded = np.concatenate([[0], phones[row], [0]])
            contexts.append(np.column_stack([state, padded[at[:, None] + np.arange(width)]]).astype(np.int16))
    contexts = np.concatenate(contexts)
    seen = np.zeros([len(phones) + 1] * width, bool)
    seen[tuple(contexts[:, 1:].T)] = True
    assert seen[:, 1:].all()
    sh(f"convert-ali {model} new.mdl tree ark:all.ali ark:- | ali-to-pdf new.mdl ark:- ark:pdfs")
    return contexts, np.concatenate([pdfs for _, pdfs in api.read_table("ark:pdfs", api.read_alignment)])


def assert_traces_as(contexts, pdfs):
    subject = api.Subject("tree", "data/lang/phones.txt")
    assert np.array_equal(subject.tree.pdfs(contexts), pdfs)
    for row in np.unique(pdfs, return_index=True)[1]:
        pdf_class, *window = contexts[row].tolist()
        assert api.trace(subject, [subject.names[p] for p in window], pdf_class)["pdf"] == pdfs[row]
    words = " ".join(f"'{subject.names[phone]}'" for phone in window)
    printed = sh(f"statetie trace --phones data/lang/phones.txt tree {words} --pdf-class {pdf_class}").stdout
    assert printed.splitlines()[-1] == f"pdf {pdfs[row]}"


@pytest.mark.kaldi
def test_trace_agrees_with_kaldi_on_a_stock_triphone_tree(recipe):
    kaldi_inputs()
    sh("""build-tree --max-leaves=600 treeacc data/lang/phones/roots.int questions.qst data/lang/topo tree
        gmm-init-model tree treeacc data/lang/topo new.mdl""")
    assert_traces_as(*kaldis_pdfs("exp/mono_ali/final.mdl", 3))
    assert view("check --tree tree --model new.mdl")["errors"] == 0


@pytest.mark.kaldi
def test_trace_agrees_with_kaldi_on_a_chain_tree(recipe):
    chain_setup()
    context, features = (
        "--context-width=2 --central-position=1",
        FEATURES[:-1] + " subsample-feats --n=3 ark:- ark:- |'",
    )
    sh(f"""acc-tree-stats {context} {CI_PHONES} chain.mdl {features} ark:chain.ali treeacc
        cluster-phones {context} treeacc data/lang/phones/sets.int questions.int
        compile-questions {context} chain.topo questions.int questions.qst
        build-tree {context} --thresh=50 treeacc data/lang/phones/roots.int questions.qst chain.topo tree
        gmm-init-model tree treeacc chain.topo new.mdl""")
    assert_traces_as(*kaldis_pdfs("chain.mdl", 2))
    # No alignment above has a self-loop, but the model lists their pdfs too.
    subject = api.Subject("tree", "data/lang/phones.txt")
    neighbours, states = ["<eps>", *(subject.names[phone] for phone in subject.phones)], set()
    for phone in subject.phones[::9]:
        states |= {
            (phone, 1, api.trace(subject, [left, subject.names[phone]], 1)["pdf"]) for left in neighbours
        }
    kaldis = api.read_gmm_model("new.mdl").transitions.states().tolist()
    assert states == {(p, c, pdf) for p, c, pdf in kaldis if c == 1 and p in subject.phones[::9]}
    assert view("check --tree tree --model new.mdl")["errors"] == 0


@pytest.mark.kaldi
def test_a_stock_folder_is_shown_from_its_model_and_occupancies(small_recipe):
    kaldi_inputs()
    sh("""mkdir stock; cp data/lang/phones.txt questions.qst stock
        build-tree --max-leaves=150 treeacc data/lang/phones/roots.int questions.qst data/lang/topo stock/tree
        gmm-init-model --write-occs=stock/final.occs stock/tree treeacc data/lang/topo stock/final.mdl""")
    names, rows = api.read_lang("data/lang").names, view("show stock --pdfs")["pdfs"]
    states = api.read_gmm_model("stock/final.mdl").transitions.states().tolist()
    assert {(p, row["pdf"]) for row in rows for p in row["phones"]} == {
        (names[p], pdf) for p, _, pdf in states
    }
    assert {(c, row["pdf"]) for row in rows for c in row["pdf_classes"]} == {(c, pdf) for _, c, pdf in states}
    assert rows == view("show stock --pdfs --stats treeacc")["pdfs"]
    assert "give --stats" in refusal("statetie why stock --pdf 20")
    verdicts = [
        api.why(api.Subject("stock", stats="treeacc"), row["leaves"][0])["verdict"] for row in rows[:40]
    ]
    assert any("why growth stopped is unknown" in verdict for verdict in verdicts)


def test_show_numbers_nodes_as_tree_json_does(small_recipe):
    sh(f"{RUN} out; mkdir bare; cp out/tree bare")
    recorded = api.read_description("out")["nodes"]
    for node in view("show out --node 0")["nodes"]:
        entry = recorded[node["id"]]
        assert (node.get("pdf"), node["frames"]) == (entry.get("pdf"), entry["occupancy"])
        assert (
            node["parent"] is None
            or recorded[node["parent"]]["children"][node["answer"] == "no"] == node["id"]
        )
    with_record, from_stats = (
        view(f"show {where} --root AE")["nodes"]
        for where in ("out", "bare --phones out/phones.txt --stats out/treeacc")
    )
    assert [n["gain"] for n in from_stats if "question" in n] == pytest.approx(
        [n["gain"] for n in with_record if "question" in n], abs=0.1
    )
    assert {phone[:2] for node in with_record if "pdf" in node for phone in node["states"]["phones"]} == {
        "AE"
    }
    assert max(node["level"] for node in view("show out --root AE --depth 1")["nodes"]) == 1
    assert view("show out")["frames"]["total"] == recorded[0]["occupancy"] and "frames" not in view(
        "show bare"
    )


@pytest.mark.parametrize("settings", ["mdl --set quorum=0.8", "stc", "recommended", "ml --set max_leaves=60"])
def test_why_finds_what_growth_recorded(small_recipe, settings):
    sh(f"{RUN} out --config {settings}")
    subject, causes = api.Subject("out"), Counter()
    wording = {
        "speakers": "quorum",
        "min_count": "min_count",
        "gain": "no question gains",
        "max_leaves": "max_leaves",
    }
    for entry in api.read_description("out")["nodes"][::5]:
        told = api.why(subject, entry["id"])
        if "gain" not in entry:
            assert "roots.int" in told["verdict"]
        elif entry["gain"] is not None:
            best = next(each for each in told["candidates"] if not each["refused_by"])
            assert (best["gain"], best["threshold"]) == pytest.approx(
                (entry["gain"], entry["threshold"]), abs=0.3
            )
            assert best["asked"] == ("children" in entry) and sum(best["frames"]) == entry["occupancy"]
        if (stop := entry.get("stop")) in wording:
            causes[stop] += 1
            assert wording[stop] in told["verdict"], told
    assert causes
    assert "It is a leaf, since" in sh("statetie why out K_B AE_I T_E --pdf-class 1").stdout


def test_stale_files_beside_a_tree(small_recipe):
    sh(f"{RUN} out; cp -R out other; sed -i 1d data/train/feats.scp; {RUN} out --stop-stage 1")
    assert "out/treeacc is not the treeacc that the tree was grown from" in refusal(
        "statetie why out --pdf 9"
    )
    shown = sh("cp exp/mono_ali/tree other; statetie show other")
    assert "tree.json is stale" in shown.stderr and "context width 1" in shown.stdout
    assert "Frames" not in shown.stdout and "is stale" in refusal("statetie why other --pdf 9")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("trace exp/mono_ali AE", "no phone AE; the nearest are AE_B AE_E AE_I AE_S"),
        ("trace exp/mono_ali AE_B T_E", "takes 1 phones (centre), not 2"),
        ("trace exp/mono_ali '<eps>'", "cannot be the central phone"),
        ("trace exp/mono_ali AE_B --pdf-class 3", "AE_B has no pdf class 3"),
        ("trace gone AE_B", "cannot read gone"),
        ("show exp/mono_ali --pdf 999", "has no pdf 999"),
        ("show exp/mono_ali --node 9999", "has no node 9999"),
        ("show exp/mono_ali --phones <(head -9 data/lang/phones.txt)", "it is for another lang folder"),
        ("show exp/mono_ali/final.mdl", "expected ContextDependency"),
        ("show exp/mono_ali >/dev/full", "standard output: No space left"),
    ],
)
def test_refusals(recipe, arguments, cause):
    assert cause in refusal(f"statetie {arguments}")


@pytest.mark.parametrize("seed", range(8))
def test_diff_counts_what_listing_every_context_does(seed):
    first, second = random_tree(seed), random_tree(100 + seed, width=3 - seed % 2, holes=True)
    contexts = every_context()
    pairs = [(walk(first, context), walk(second, context)) for context in contexts]
    told = api.diff(subject_of(first), subject_of(second, "two"), most=None)
    sizes = Counter(pairs)
    largest_other_size = {
        pair: max(
            (
                size
                for other, size in sizes.items()
                if other != pair and (other[0] == pair[0] or other[1] == pair[1])
            ),
            default=0,
        )
        for pair in sizes
    }
    differing = {pair for pair, size in sizes.items() if size <= largest_other_size[pair]}
    assert {tuple(each["pdfs"]) for each in told["differences"]} == differing
    by_phone = Counter(NAMES[c[2]] for c, pair in zip(contexts, pairs, strict=True) if pair in differing)
    assert +Counter({row["phone"]: row["contexts_differing"] for row in told["phones"]}) == by_phone
    assert (told["contexts"], told["contexts_differing"]) == (len(contexts), by_phone.total())


def test_diff_ignores_numbering_and_counts_frames(small_recipe):
    sh(f"{RUN} out")
    tree, stats = api.read_tree("out/tree"), api.read_stats("out/treeacc")
    frames = np.bincount(tree.pdfs(stats.contexts), stats.occupancy)
    small, large = np.argsort(frames)[[20, -1]].tolist()

    def renumbered(change):
        nodes = [api.Leaf(change(node.pdf)) if isinstance(node, api.Leaf) else node for node in tree.nodes]
        api.write_tree("changed", api.DecisionTree(3, 1, nodes))
        return view("diff changed out --top 0")

    assert renumbered(lambda pdf: tree.num_pdfs - 1 - pdf)["contexts_differing"] == 0
    told = renumbered(lambda pdf: large if pdf == small else pdf)
    assert told["frames_differing"] == frames[small] == sum(each["frames"] for each in told["differences"])
    assert "Tied differently" in sh("statetie diff exp/mono_ali out").stdout
    edit("out/phones.txt", lambda text: text.replace(b"AA_B", b"XX_B"))
    assert "number these phones differently" in refusal("statetie diff exp/mono_ali out")


def test_long_sets_are_shortened():
    bare = ["SIL", *(f"{vowel}{stress}" for vowel in ("AA", "IY", "UW") for stress in "01"), *"BDGKMNPST"]
    names = dict(enumerate((phone + place for phone in bare for place in ("_B", "_E")), 1))
    base_names = {phone: name[:-2].rstrip("01") for phone, name in names.items()}
    short = Shorthand(PhoneNames(names), mask_of(names), base_names)

    def text(pattern):
        return short(mask_of(phone for phone, name in names.items() if re.search(pattern, name)))

    assert [text(p) for p in ("^AA|^M_|^IY1|^B_E", "_B", "1", "^[^S]", "^(?!SIL).*_E", "AA._B")] == [
        "AA IY1 B_E M", "*_B", "*1", "all but SIL S", "*_E but SIL_E", "AA*_B",
    ]  # fmt: skip
    assert Shorthand(PhoneNames(), mask_of(range(1, 99)), {})(mask_of([1, 2, *range(5, 40)])) == "1 2 5-39"


def test_a_tree_thousands_of_levels_deep():
    depth = 3000
    body = "".join(f"SE 0 [ {i + 1} ] {{ CE {i} " for i in range(depth)) + f"CE {depth} " + "} " * depth
    Path("tree").write_text(f"ContextDependency 2 1 ToPdf {body} EndContextDependency")
    assert view("show tree")["depth"] == depth
    lines = sh("statetie show tree --node 0").stdout.splitlines()
    assert len(lines) == 2 * depth + 1 and max(map(len, lines)) < 200
    assert sh(f"statetie trace tree {depth} 1").stdout.splitlines()[-1] == f"pdf {depth - 1}"
    assert sh("statetie show tree --dot").stdout.count("->") == 2 * depth
    assert view("diff tree tree")["contexts_differing"] == 0
