"""Runs statetie and Kaldi as users do, and reads results without the code under test."""

import io
import os
import re
import shlex
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

REPOSITORY = Path(__file__).parents[1]
INPUTS = "data/train data/lang exp/mono_ali"
RUN = f"statetie run {INPUTS}"
MODEL = "exp/mono_ali/final.mdl"
ALIGNMENTS = "'ark:gunzip -c exp/mono_ali/ali.*.gz |'"
CMVN = "apply-cmvn --utt2spk=ark:data/train/utt2spk scp:data/train/cmvn.scp scp:data/train/feats.scp ark:-"
FEATURES = shlex.quote(f"ark,s,cs:{CMVN} | add-deltas ark:- ark:- |")
CI_PHONES = "--ci-phones=$(cat data/lang/phones/context_indep.csl)"
# Joins its words into a shell command, as Kaldi's launchers do.
LAUNCHER = """#!/usr/bin/env bash
range=${1#JOB=} log=$2; shift 2
for job in $(seq ${range/:/ }); do
  [[ " ${KILLED-} " = *" $job "* ]] || bash -c "${*//JOB/$job}" &>${log//JOB/$job}
done
"""


def environment(**variables):
    return {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", **variables}


def attempt(command, **variables):
    return subprocess.run(
        ["bash", "-eo", "pipefail", "-c", command],
        capture_output=True,
        stdin=subprocess.DEVNULL,
        env=environment(**variables),
        encoding="utf-8",
        errors="replace",
    )


def sh(command, **variables):
    result = attempt(command, **variables)
    assert result.returncode == 0, result.stderr[-3000:]
    return result


def refusal(command, **variables):
    """The one error of a command that must fail."""
    result = attempt(command, **variables)
    assert result.returncode != 0
    assert "Traceback" not in result.stderr, result.stderr
    (error,) = [line for line in result.stderr.splitlines() if line.startswith("ERROR (statetie")]
    return error


def configured(text):
    """Variables that give the Kaldi-named programs these settings."""
    Path("settings.yaml").write_text(text, encoding="utf-8")
    return {"STATETIE_CONFIG": "settings.yaml"}


def relabel(speaker_of):
    """Give each utterance another speaker, who keeps the CMVN of the first of them."""
    cmvn = dict(line.split() for line in Path("data/train/cmvn.scp").read_text().splitlines())
    pairs = [line.split() for line in Path("data/train/utt2spk").read_text().splitlines()]
    Path("data/train/utt2spk").write_text("".join(f"{u} {speaker_of(u, s)}\n" for u, s in pairs))
    places = {speaker_of(u, s): cmvn[s] for u, s in pairs}
    Path("data/train/cmvn.scp").write_text("".join(f"{s} {places[s]}\n" for s in sorted(places)))


def count_pdfs(directory):
    """From the tree's file, which has each leaf's pdf id after the token CE."""
    pdf_ids = re.findall(rb"(?s)CE \x04(....)", Path(directory, "tree").read_bytes())
    return len(set(pdf_ids))


def wait_until(predicate, timeout_seconds=60):
    deadline = time.monotonic() + timeout_seconds
    while not predicate():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def write_script(path, content):
    Path(path).write_text(content)
    Path(path).chmod(0o755)


def same_bytes(first, second):
    return Path(first).read_bytes() == Path(second).read_bytes()


def snapshot(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in Path(folder).rglob("*")}


def snapshot_outputs(directory):
    """As `snapshot`, without the logs, which a failed run writes too."""
    return {path: content for path, content in snapshot(directory).items() if "log" not in path.parts}


def edit(path, change):
    Path(path).write_bytes(change(Path(path).read_bytes()))


def text_table(text):
    return {key: list(map(int, values)) for key, *values in map(str.split, text.splitlines())}


def sized(value):
    return struct.pack("<bi", 4, value)


def binary_matrix(matrix):
    matrix = np.asarray(matrix, np.float32)
    return b"\0BFM " + sized(len(matrix)) + sized(matrix.shape[1]) + matrix.tobytes()


def write_archive(path, matrices):
    Path(path).write_bytes(b"".join(key.encode() + b" " + binary_matrix(m) for key, m in matrices.items()))


def kaldi_inputs(context=""):
    """Stock Kaldi's treeacc, questions.int and questions.qst, in the working directory."""
    sh(f"""
        acc-tree-stats {context} {CI_PHONES} {MODEL} {FEATURES} {ALIGNMENTS} treeacc
        cluster-phones {context} treeacc data/lang/phones/sets.int questions.int
        cat data/lang/phones/extra_questions.int >>questions.int
        compile-questions {context} data/lang/topo questions.int questions.qst""")


def model_on_tree(folder, data="data/train", lang="data/lang", gaussians=0):
    """Makes a model folder of one with a tree and treeacc: final.mdl, final.occs and alignments."""
    sh(f"""
        cd {folder}; echo 1 >num_jobs; touch cmvn_opts; cd -
        gmm-init-model --write-occs={folder}/final.occs {folder}/{{tree,treeacc}} {lang}/topo {folder}/1.mdl
        gmm-mixup --mix-up={gaussians} {folder}/{{1.mdl,final.occs,final.mdl}}
        convert-ali {MODEL} {folder}/{{final.mdl,tree}} {ALIGNMENTS} ark,t:- |
          awk 'NR == FNR {{ mine[$1]; next }} $1 in mine' {data}/feats.scp - | gzip >{folder}/ali.1.gz""")


def mixture_sizes(model):
    text = sh(f"gmm-copy --binary=false {model} -").stdout
    return [len(part.partition("]")[0].split()) - 1 for part in text.split("<WEIGHTS>")[1:]]


def checked_regtree(path, model):
    """The classes of each pdf's Gaussians. Asserts what Kaldi's source only assumes of the file."""
    stream = io.BytesIO(Path(path).read_bytes())

    def integer(before=b""):
        assert stream.read(len(before) + 1) == before + b"\4"
        return int.from_bytes(stream.read(4), "little")

    nodes = integer(b"\0B<REGTREE> <NUMNODES> ")
    assert integer(b"<PARENTS> ") == nodes
    *parents, top = struct.unpack(f"<{nodes}i", stream.read(4 * nodes))
    classes = integer(b"</PARENTS> <BASECLASSES> <NUMBASECLASSES> ")
    assert top == nodes - 1 and all(parent > node for node, parent in enumerate(parents))
    assert set(parents) == set(range(classes, nodes)) and (classes > 1 or nodes == 1)
    found = [[None] * size for size in mixture_sizes(model)]
    for number in range(classes):
        assert integer(b"</CLASS> " * bool(number) + b"<CLASS> ") == number
        members = [(integer(), integer()) for _ in range(integer())]
        assert members
        for pdf, gaussian in members:
            assert found[pdf][gaussian] is None
            found[pdf][gaussian] = number
    assert stream.read() == b"</CLASS> </BASECLASSES> " and not any(None in pdf for pdf in found)
    return found


def word_test(data, folder):
    """The unseen voices' one-word prompts in `data`, and in FOLDER/graph a loop over those words."""
    sh(f"""cp -r data/dev '{data}'; cd '{data}'
        awk 'NF == 2 && $2 !~ /^(two|four|to|for)$/' ../dev/text >text
        awk 'NR == FNR {{ keep[$1]; next }} $1 in keep' text ../dev/utt2spk >utt2spk""")
    ids = dict(map(str.split, Path("data/lang/words.txt").read_text().splitlines()))
    words = sorted(
        {word for line in Path(data, "text").read_text().splitlines() for word in line.split()[1:]}
    )
    Path("loop.txt").write_text("loop \n" + "".join(f"0 0 {ids[w]} {ids[w]} 5\n" for w in words) + "0\n\n")
    sh(f"""
        mkdir {folder}/graph; cp data/lang/words.txt {folder}/graph
        compile-train-graphs-fsts --transition-scale=1 --self-loop-scale=0.1 \\
          --read-disambig-syms=data/lang/phones/disambig.int {folder}/{{tree,final.mdl}} \\
          data/lang/L.fst ark:loop.txt ark:- | tail -c +6 >{folder}/graph/HCLG.fst""")


def chain_setup():
    """chain.topo, chain.mdl and chain.ali (every third frame), in the working directory."""
    phones = " ".join(sorted(Path("data/lang/phones/sets.int").read_text().split(), key=int))
    Path("chain.topo").write_text(
        f"<Topology> <TopologyEntry> <ForPhones> {phones} </ForPhones>\n"
        "<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5 </State>\n"
        "<State> 1 </State> </TopologyEntry> </Topology>\n"
    )
    sh(f"""
        gmm-init-mono chain.topo 39 chain.mdl chain.tree
        convert-ali --frame-subsampling-factor=3 {MODEL} chain.mdl chain.tree {ALIGNMENTS} ark:chain.ali""")
