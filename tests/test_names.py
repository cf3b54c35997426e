"""Kaldi's names are bytes: any encoding, split on ASCII whitespace only, in any locale."""

import gzip
import json
import os
from pathlib import Path

import pytest
from helpers import ALIGNMENTS, CI_PHONES, INPUTS, MODEL, RUN, attempt, edit, same_bytes, sh

from steps_py import api

INFIXES = {
    "zero-width non-joiner": "\u200c".encode(),
    "no-break space": "\u00a0".encode(),
    "ideographic space": "\u3000".encode(),
    "line separator": "\u2028".encode(),
    "Latin-1": "äö".encode("latin-1"),
    "GBK": "语音亅".encode("gbk"),
}


def insert_into_names(infix):
    """Put `infix` into the phone AA, one speaker, that speaker's utterances and their archive's name."""
    for path in ("data/lang/phones.txt", "exp/mono_ali/phones.txt"):
        edit(path, lambda text: text.replace(b"\nAA_", b"\nA" + infix + b"A_"))
    renamed = b"alli" + infix + b"son"
    for path in Path("data/train").iterdir():
        edit(path, lambda text: text.replace(b"allison", renamed).replace(b"raw_mfcc", b"raw" + infix))
    os.rename(b"mfcc/raw_mfcc_train.1.ark", b"mfcc/raw" + infix + b"_train.1.ark")
    for path in Path("exp/mono_ali").glob("ali.*.gz"):
        edit(path, lambda packed: gzip.compress(gzip.decompress(packed).replace(b"allison", renamed), 1))


@pytest.mark.parametrize("kind", INFIXES)
def test_names_pass_through_unchanged(small_recipe, kind):
    phone = b"A" + INFIXES[kind] + b"A"
    Path("own.yaml").write_text("method: cv\nquestions: {odd: [AA, S]}")
    sh(f"{RUN} --config own.yaml expected")
    insert_into_names(INFIXES[kind])
    Path("own.yaml").write_bytes(b"method: cv\nquestions: {odd: ['" + phone + b"', S]}")
    sh(f"{RUN} --config own.yaml --nj 2 out; {RUN} --config own.yaml --stage 3 out; statetie check {INPUTS}")
    assert same_bytes("out/tree", "expected/tree") and same_bytes("out/phones.txt", "data/lang/phones.txt")
    assert b" " + phone + b"_I " in Path("out/state_map.txt").read_bytes()
    questions = json.loads(Path("out/tree.json").read_text(encoding="utf-8"))["questions"]
    assert any(os.fsdecode(phone + b"_I") in question.get("phones", ()) for question in questions)

    sh(
        'statetie show out --root "$phone" >shown; statetie show out --json --pdfs >json',
        phone=os.fsdecode(phone),
    )
    assert phone in Path("shown").read_bytes()
    assert json.loads(Path("json").read_text(encoding="utf-8"))["pdfs"]
    sh(f"""statetie report out; statetie speech2vec segment --lang data/lang data/train exp/mono_ali words
        statetie acc-tree-stats {CI_PHONES} {MODEL} scp:data/train/feats.scp {ALIGNMENTS} acc
        statetie sum-tree-stats sum acc; statetie map --method kld {INPUTS} {INPUTS} map""")
    assert (
        os.fsdecode(phone + b"_I") in api.read_mapping("map/mapping.txt").models["input"].names.names.values()
    )


@pytest.mark.parametrize("table", [b"", b"a 1 2\n", b"\xff\xfea\0", b"<eps> 0\nSIL 1\n", b"\xe4 1\n"])
def test_kaldi_named_programs_need_no_phone_table(small_recipe, table):
    sh(f"{RUN} out")
    Path("data/lang/phones.txt").write_bytes(table)
    sh("""statetie cluster-phones out/treeacc data/lang/phones/sets.int questions.int
        statetie compile-questions data/lang/topo out/questions.int questions.qst
        statetie build-tree out/treeacc data/lang/phones/roots.int questions.qst data/lang/topo tree""")
    assert same_bytes("tree", "out/tree")


def test_grammar_symbols_are_ignored(small_recipe):
    sh(f"{RUN} expected")
    edit("data/lang/phones.txt", lambda text: text + b"#nonterm_bos 163\n#nonterm:contacts 164\n")
    sh(f"{RUN} out")
    assert same_bytes("out/tree", "expected/tree")
    assert "Tied differently: 0 of" in sh("statetie diff out expected").stdout
    sh("statetie speech2vec segment --lang data/lang data/train exp/mono_ali words")


@pytest.mark.locale
def test_results_do_not_depend_on_the_locale(small_recipe):
    sh("mkdir locales; localedef -f ISO-8859-1 -i en_US locales/en_US.ISO-8859-1")
    latin1 = {"LOCPATH": str(Path("locales").resolve()), "LC_ALL": "en_US.ISO-8859-1", "PYTHONUTF8": "0"}
    assert sh("python -c 'import sys; print(sys.getfilesystemencoding())'", **latin1).stdout == "iso8859-1\n"
    sh("ln -s train data/größe")
    insert_into_names("ɑ".encode())
    inputs = INPUTS.split()
    command = f"statetie map --set weight=1 {INPUTS} data/größe data/lang exp/mono_ali"
    expected = sh(f"{command} expected", LC_ALL="C.UTF-8").stdout
    assert sh(f"{command} out", **latin1).stdout == expected.replace("expected/", "out/")
    call = f"api.map_languages({inputs}, {inputs}, 'by_api', api.MapSettings(weight=1))"
    sh(f'python -c "from steps_py import api; {call}"', **latin1)
    assert same_bytes("out/mapping.txt", "expected/mapping.txt")
    assert same_bytes("by_api/mapping.txt", "expected/mapping.txt")
    assert "pdf " in attempt("statetie trace exp/mono_ali AɑA_I", **latin1).stdout
