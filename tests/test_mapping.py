"""Mappings between two languages, which here are two groups of the demo's voices with two spellings."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    MODEL,
    checked_regtree,
    edit,
    model_on_tree,
    refusal,
    same_bytes,
    sh,
    snapshot,
    text_table,
    word_test,
    write_archive,
)

from steps_py import api
from steps_py.mapping.carrying import Carrier

ARPABET = "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W Y Z"
SPELT = "ɑː æ ʌ ɔ aʊ aɪ b tʃ d ð ɛ ɚ eɪ f g h ɪ iː dʒ k l m n ŋ oʊ ɔɪ p ɹ s ʃ t θ ʊ uː v w j z"
IPA = dict(zip(ARPABET.split(), SPELT.split(), strict=True))
VOWELS = {*(name for name in IPA if name[0] in "AEIOU"), *(IPA[name] for name in IPA if name[0] in "AEIOU")}
MAP = "statetie map {} data/in lang_in in data/out data/lang out map"
CARRY = "statetie map-transforms --exact map in/final.mdl out/final.mdl ark:estimated ark:carried"


@pytest.fixture
def voices(small_recipe):
    """With monophone models, which need no Kaldi."""
    sh("""cp -r data/lang lang_in; cp -r data/train data/in; cp -r data/train data/out
        cp -r exp/mono_ali in; cp -r exp/mono_ali out
        sed -i '/^allison\\|^espeak_m3/!d' data/in/feats.scp
        sed -i '/^allison\\|^espeak_m3/d' data/out/feats.scp""")
    text = re.sub(
        r"(?m)^[A-Z]+(?=_)", lambda name: IPA.get(name[0], name[0]), Path("in/phones.txt").read_text()
    )
    for folder in ("in", "lang_in"):
        Path(folder, "phones.txt").write_text(text, encoding="utf-8")


@pytest.fixture
def triphone_voices(voices):
    sh("""statetie run data/in lang_in in in_tri; statetie run data/out data/lang out out_tri
        rm -r in out; mv in_tri in; mv out_tri out""")
    model_on_tree("in", "data/in")
    model_on_tree("out", "data/out", gaussians=400)


def rows(kind):
    """The value and the comment of each such line of the mapping."""
    found = re.findall(
        rf"(?m)^{kind} \d+ (\d+)[ \d]+# (.*)", Path("map/mapping.txt").read_text(encoding="utf-8")
    )
    return [(int(value), note) for value, note in found]


def test_classes_follow_phonetics_in_both_languages(voices):
    summary = sh(MAP.format("--set weight=1")).stdout
    assert "phones read as ipa" in summary and "phones read as arpabet" in summary
    classes, inputs, outputs = rows("class"), rows("input"), rows("output")
    assert len({number for number, _ in inputs}) > 8 and classes[1][1] == "phone is silence"
    pairs = [(note.split(",")[0], inputs[partner][1].split(",")[0]) for partner, note in outputs]
    assert all((ours == "SIL") == (theirs == "SIL") for ours, theirs in pairs)
    assert np.mean([(ours in VOWELS) == (theirs in VOWELS) for ours, theirs in pairs]) > 0.95


@pytest.mark.parametrize("quorum", [0, 0.5, 1])
def test_every_leaf_keeps_both_languages(voices, quorum):
    sh(MAP.format(f"--set weight=0.02 --set quorum={quorum}"))
    for side, folders in (("input", "data/in lang_in in"), ("output", "data/out data/lang out")):
        stats, tree = api.accumulate(*folders.split()), api.read_tree(f"map/{side}/shared.tree")
        heard = stats.speakers.presence(tree.pdfs(stats.contexts), tree.num_pdfs).sum(axis=1)
        least = max(1, np.ceil(quorum * len(stats.speakers.names)))
        assert tree.num_pdfs > 50 and heard.min() == least


def test_kld_pairs_equal_models_state_for_state(voices):
    assert "Classes: 5 by kld" in sh(MAP.format("--method kld --set classes=5")).stdout
    assert [partner for partner, _ in rows("output")] == list(range(119))


def test_own_questions_and_phones_without_features(voices):
    for path in ("in/phones.txt", "lang_in/phones.txt"):
        edit(path, lambda text: text.replace("\nʃ_".encode(), b"\n<sh>_").replace(b"\nz_", b"\n<z>_"))
    assert "placed by sound alone: <sh> <z>" in sh(MAP.format("")).stdout
    Path("own.yaml").write_text(
        "weight: 1\nshared_questions:\n  hiss: {input: [s, <sh>, <z>], output: S SH Z}\n"
    )
    assert "sound alone" not in sh(MAP.format("--config own.yaml")).stdout
    assert "phone is hiss (own)" in [note for _, note in rows("class")]


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ("echo --norm-vars=true >out/cmvn_opts", "", "cmvn_opts has --norm-vars=false against true"),
        ("echo --delta-window=3 >in/delta_opts", "--method kld", "--delta-window=3 against 2"),
        ("echo '[ 1 2 ]' >in/final.mat", "", '--use-lda-mat in/final.mat --mllt-iters ""'),
        ("echo '[ 1 2 ]' >in/final.mat; echo '[ 1 3 ]' >out/final.mat", "", "their final.mat differ"),
        ("", "--set input_alphabet=arpabet", "most phones cannot be read as arpabet"),
        ("", "--set 'shared_questions={q: {input: [ʒ], output: [S]}}'", "question q names ʒ"),
        ("", "--set 'shared_questions={q: {input: [s]}}'", "shared_questions must be named pairs"),
        ("", "--set quoram=1", "the nearest is quorum"),
        ("", "--method kld --grow-trees", "no shared tree"),
        ("cp out/phones.txt in", "", "another lang folder"),
        ("rm out/ali.2.gz", "", "cannot read out/ali.2.gz"),
    ],
)
def test_voices_that_cannot_be_mapped(voices, change, options, cause):
    assert cause in refusal(f"{change}\n{MAP.format(options)}")
    assert not Path("map").exists()


def write_transforms(classes):
    """Transform k has k as its offsets, and belongs to class k."""
    matrices = (np.c_[np.eye(39), np.full(39, number)] for number in range(classes))
    text = "".join("<XFORM> [\n" + "\n".join(" ".join(map(str, row)) for row in m) + " ]\n" for m in matrices)
    numbers = " ".join(map(str, range(classes)))
    Path("estimated").write_text(
        f"spk <FMLLRXFORM> <NUMXFORMS> {classes} <DIMENSION> 39 {text}"
        f"<BCLASS2XFORMS> [ {numbers} ] </FMLLRXFORM>\n"
    )


def test_an_edited_mapping_takes_effect(voices):
    sh(MAP.format("--method kld --set classes=4"))
    write_transforms(4)
    inputs = [number for number, _ in rows("input")]
    kept = inputs.index(max(inputs)), inputs.index(sorted(set(inputs))[1])
    edit(
        "map/mapping.txt",
        lambda text: re.sub(
            rb"(?m)^output (\d+) \d+", lambda m: b"output\t%s %d" % (m[1], kept[int(m[1]) % 2]), text
        ),
    )
    edit("map/mapping.txt", lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    assert "Run `statetie regtree --side output map out/final.mdl map/output.regtree`" in refusal(CARRY)
    sh("statetie regtree --side output map out/final.mdl map/output.regtree")
    sh(CARRY.replace("ark:c", "ark,t:c"))
    ((_, carried),) = api.read_table("ark:carried", api.read_class_transforms)
    assert [carried.matrices[choice][0, -1] for choice in carried.matrix_of_class] == [1, 3]


def test_transforms_are_smoothed_and_matched_by_default(voices):
    sh(MAP.format("--method kld --set classes=4"))
    write_transforms(4)

    def carry(options):
        sh(CARRY.replace("--exact", options))
        ((_, carried),) = api.read_table("ark:carried", api.read_class_transforms)
        return np.array([carried.matrices[choice] for choice in carried.matrix_of_class])

    assert np.array_equal(carry(""), carry("--match-voices --class-weight 0.5"))
    assert not np.allclose(carry(""), carry("--no-match-voices"))
    mapping = api.read_mapping("map/mapping.txt")
    class_of_pdf = np.unique(mapping.classes.node_of_pdf, return_inverse=True)[1]
    mean_offset = np.average(class_of_pdf, weights=mapping.frames["input"])
    assert carry("--no-match-voices")[:, 0, -1] == pytest.approx((np.arange(4) + mean_offset) / 2, abs=1e-4)
    assert carry("--exact")[:, 0, -1].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("kind", ["FMLLRXFORM", "MLLRXFORM"])
def test_smoothing_and_matching_voices(voices, kind):
    sh(MAP.format("--method kld --set classes=3"))
    mapping, model = api.read_mapping("map/mapping.txt"), api.read_gmm_model("in/final.mdl")
    mapping = replace(mapping, frames=dict.fromkeys(mapping.frames, mapping.frames["input"]))
    moved = replace(model, means=2 * model.means + 5, variances=4 * model.variances)
    carrier = Carrier(mapping, {"input": model.moments(), "output": moved.moments()})
    own = api.ClassTransforms(kind, [np.c_[np.eye(39), np.full(39, 8)]], [0, -1, 0])
    overall = api.ClassTransforms(kind, [np.c_[np.eye(39), np.full(39, -4)]], [0])
    _, matrices, choices = carrier.carry(own, overall, 0.25)
    # Blended, the offsets are -1, -3 and -1. The output voice is 2 x + 5, so at x = 1 it has 7.
    point, expected = (1, [5, 1, 5]) if kind == "FMLLRXFORM" else (7, [0, -2, 0])
    found = [matrices[choice] @ np.append(np.full(39, point), 1) for choice in choices]
    assert np.allclose(found, np.array(expected)[:, None])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            "sed -i 's/^output 3 [0-9]*/output 3 119/' map/mapping.txt",
            "the input pdf must be below 119, not 119",
        ),
        ("sed -i '/^input 7 /d' map/mapping.txt", "has no line for input 7"),
        ("sed -i '/^input 7 /p' map/mapping.txt", "input 7 appears twice"),
        ("sed -i 's/^class 2 0/class 2 2/' map/mapping.txt", "the parent must be below 2"),
        ("sed -i 's/^class 2 0/clas 2 0/' map/mapping.txt", "line 11: not a line of a state mapping"),
        ("sed -i 's/^format_version 1/format_version 2/' map/mapping.txt", "format version 2; upgrade"),
        ("cp out/phones.txt in", "not the input model of map/mapping.txt: the phones.txt beside it"),
        ("echo --norm-vars=true >out/cmvn_opts", "another feature space"),
        ("sed -i 's/ 3 ]/ ]/' estimated", "entry spk: these transforms are for 3 classes"),
        ("echo 'spk [ 1 2 ]' >estimated", "expected the transforms of gmm-est-regtree-fmllr"),
        (": >estimated", "holds no transforms"),
    ],
)
def test_a_mapping_is_not_misused(voices, change, cause):
    sh(MAP.format("--method kld --set classes=4"))
    write_transforms(4)
    assert cause in refusal(f"{change}; {CARRY}")
    assert not Path("carried").exists()


@pytest.mark.kaldi
def test_the_wrong_model_is_refused(triphone_voices):
    sh(MAP.format(""))
    before = snapshot("map")
    swapped = "statetie map-transforms map out/final.mdl in/final.mdl ark:estimated ark:carried"
    assert "that of the other language" in refusal(swapped)
    assert "it has 119 pdfs, not" in refusal(CARRY.replace("out/final.mdl", MODEL))
    assert "other mixture sizes" in refusal(CARRY.replace("out/final", "out/1"))
    assert snapshot("map") == before


@pytest.mark.kaldi
@pytest.mark.parametrize("method", ["stc", "kld"])
def test_known_transforms_are_recovered_through_the_mapping(triphone_voices, method):
    sh(MAP.format(f"--method {method} --set classes=4 --set weight=1"))
    class_of_input = np.array([number for number, _ in rows("input")])
    generator = np.random.default_rng(5)
    model = api.read_gmm_model("in/final.mdl")
    spread = np.sqrt(model.variances.mean(axis=0))
    scales, offsets = generator.uniform(0.7, 1.4, (7, 39)), generator.normal(0, 2, (7, 39)) * spread

    # A speaker who is the input model seen through each class's inverse transform.
    tids, pdfs = (
        text_table(sh(f"{tool} 'ark:gunzip -c in/ali.1.gz |' ark,t:-").stdout)
        for tool in ("copy-int-vector", "ali-to-pdf in/final.mdl")
    )
    copies = {f"{key}-{copy}": key for key in tids for copy in range(6)}
    features = {}
    for name, key in copies.items():
        average = generator.normal(model.means[pdfs[key]], np.sqrt(model.variances[pdfs[key]]))
        features[name] = (average - offsets[class_of_input[pdfs[key]]]) / scales[class_of_input[pdfs[key]]]
    write_archive("features", features)
    Path("ali").write_text(
        "".join(f"{name} {' '.join(map(str, tids[key]))}\n" for name, key in copies.items())
    )
    Path("spk2utt").write_text(f"spk {' '.join(copies)}\n")
    sh(f"""gmm-est-regtree-fmllr-ali --spk2utt=ark:spk2utt in/final.mdl ark:features ark:ali \
          map/input.regtree ark:estimated
        {CARRY}""")

    checked_regtree("map/input.regtree", "in/final.mdl")
    ((_, carried),) = api.read_table("ark:carried", api.read_class_transforms)
    bases = checked_regtree("map/output.regtree", "out/final.mdl")
    assert len(carried.matrices) == 4
    for (partner, _), base in zip(rows("output"), bases, strict=True):
        (matrix,) = {carried.matrix_of_class[number] for number in base}
        truth, point = class_of_input[partner], model.means[partner]
        found = carried.matrices[matrix] @ np.append((point - offsets[truth]) / scales[truth], 1)
        assert np.sqrt(np.mean(((found - point) / spread) ** 2)) < 0.3  # 2 or more for another class's


@pytest.mark.kaldi
@pytest.mark.parametrize("kind", ["fmllr", "mllr"])
def test_the_stage_script_adapts_in_one_language_and_decodes_the_other(triphone_voices, kind):
    sh(
        MAP.format("--set classes=2" * (kind == "mllr"))
    )  # MLLR needs more Gaussians in a class than dimensions
    word_test("data/test", "out")
    sh("cut -d' ' -f1 data/test/text | grep -vwFf - data/dev/utt2spk >rest; mv rest data/dev/utt2spk")
    script = f"'{Path(__file__).parents[1]}/local/map_transforms.sh' --type {kind} --test-data data/test"
    unadapted, adapted = (
        float(
            re.search(r"%WER (\S+)", sh(f"{script} {options} map data/dev lang_in in out carried").stdout)[1]
        )
        for options in ("--min-count 1e9", "--nj 2")
    )
    assert adapted < unadapted


@pytest.mark.kaldi
def test_trees_grown_beneath_the_shared_one_map_exactly(triphone_voices):
    first = sh(MAP.format("--grow-trees --set weight=1")).stdout
    assert "100.0% of pdfs" not in first
    assert "map/input/final.mdl depends on map/input/tree" in refusal(
        "touch map/input/final.mdl; " + MAP.format("--grow-trees")
    )
    sh("mv map first; rm -r in out; cp -r first/input in; cp -r first/output out")
    model_on_tree("in", "data/in")
    model_on_tree("out", "data/out")
    assert f"Input tree beneath it: {len(api.read_gmm_model('in/final.mdl').sizes)} pdfs" in first
    sh("echo words 3 4 5 | compile-train-graphs in/{tree,final.mdl} lang_in/L.fst ark:- ark:/dev/null")
    second = sh(MAP.format("--shared-tree first")).stdout
    assert second.count("100.0% of frames lie in their pdf's leaf, and 100.0% of pdfs") == 2
    assert "lack of input pdfs: 0" in second and same_bytes(
        "map/input/shared.tree", "first/input/shared.tree"
    )
