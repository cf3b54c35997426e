"""Fuzzes a group of parsers with atheris: python fuzz.py GROUP CPU_SECONDS FOLDER

Each input goes to every parser of the group. Anything but a StatetieError is a fault, and the input
is kept in FOLDER; so are those that take 20 seconds or 2 GB. Kaldi makes some of the first inputs.
Nothing that an input names is opened or run.
"""

import hashlib
import logging
import os
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["steps_py"]):
    from steps_py import api
    from steps_py.core.phones import PhoneNames
    from steps_py.kaldi import options, phone_lists, tables, topology
    from steps_py.pipeline import config, overwrite, regression, workspace
    from steps_py.stats import feature_evidence, feature_space, usage, usage_file
    from steps_py.tree.checks import check_context

INPUT = Path("input")
TOPOLOGY = """<Topology> <TopologyEntry> <ForPhones> 1 2 </ForPhones>
<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5 </State>
<State> 1 </State> </TopologyEntry> </Topology>"""
TEXTS = {
    "topo": TOPOLOGY,
    "topo.plain": TOPOLOGY.replace("Forward", "").replace("<SelfLoopPdfClass> 1 ", ""),
    "tree.text": "ContextDependency 2 1 ToPdf TE 1 3 ( NULL SE -1 [ 0 ] { CE 0 SE 0 [ 0 2 ] { CE 1 CE 2 } }"
    " CE 3 ) EndContextDependency",
    "archive.matrices": "a [ 1 2\n3 4 ]\nb [ ]\n",
    "archive.alignments": "a 1 2 2\nb 3\n",
    "archive.posteriors": "a [ 1 0.5 2 0.5 ] [ ]\n",
    "archive.transforms": "a <FMLLRXFORM> <NUMXFORMS> 1 <DIMENSION> 1 <XFORM> [ 1 0 ] <BCLASS2XFORMS> [ 0 ] "
    "</FMLLRXFORM>",
    "list.phones": "<eps> 0\na 1\nb 2\n#0 3\n",
    "list.roots": "shared split 1\nnot-shared not-split 2\n",
    "list.sets": "1\n2\n",
    "list.script": "a x.ark:3[0:1,0:0]\nb cat y |\n",
    "list.options": "--left-context=3 --norm_vars --floor=0.1 -- x",
    "yaml": 'method: cv\nweight: 1.5\nmerge: no\nquestions:\n  n: [a, b]\noverrides:\n  "e*": {quorum: 1}\n',
    "yaml.merged": "overrides:\n  a: &base {weight: 2}\n  b: {<<: [*base], quorum: 1}\n",
    "log": "# gmm-align 'ark:apply-cmvn --utt2spk=ark:u --norm-vars=true scp:c scp:f ark:- | splice-feats "
    "--left-context=3 ark:- ark:- | transform-feats final.mat ark:- ark:- |' 'ark:gunzip -c a/ali.1.gz |'",
    "own.mapping": "format_version 1\nmodel input 1 2 ab cd\nmodel output 1 2 ab cd\nclass 0 0\n"
    "input 0 0 5\noutput 0 0 5 # c\nphone input 1 a\n",
}
KALDI = """
    for t in topo topo.plain; do
      gmm-init-mono $t 1 model.$t tree.$t; gmm-copy --binary=false model.$t model.$t.text
    done
    copy-tree tree.text tree.binary; cp tree.binary tree
    compile-questions topo list.sets questions; compile-questions --binary=false topo list.sets questions.text
    compile-questions --context-width=2 topo list.sets questions.two
    copy-int-vector ark:archive.alignments ark:archive.a; copy-post ark:archive.posteriors ark:archive.p
    copy-feats ark:archive.matrices ark:archive.m
    for m in 2 3 5; do copy-feats --compress --compression-method=$m ark:archive.matrices ark:archive.$m; done
"""


def make_first_inputs() -> None:
    for name, text in TEXTS.items():
        Path(name).write_text(text + "\n")
    subprocess.run(["bash", "-ec", KALDI], check=True, capture_output=True)
    contexts = np.array([[0, 1, 1], [0, 2, 1], [1, 2, 1], [0, -1, 2]])
    moments = np.array([[2.0, 2, 4], [2, 22, 244], [3, 3, 9], [1, 1, 1]])
    speakers = api.SpeakerStats(("a\t0", "b"), np.arange(4), np.arange(4) % 2, moments)
    api.write_stats("treeacc", api.StateStats(contexts, moments, speakers=speakers.with_batches_joined()))
    api.write_stats("treeacc.text", api.StateStats(contexts, moments), binary=False)
    usage_file.write_usage("treeacc", usage.Usage(["a"], {"no frames": ["b"]}))
    Path("own.usage").write_bytes(Path("treeacc.usage").read_bytes())
    Path("own.stages").write_text('{"format_version": 1, "stages": {"1": {"folds": 0}}}')
    Path("out").mkdir()
    small = api.Settings(context_width=2, min_count=0, max_lost=1)
    api.programs.build_tree(
        "treeacc", "list.roots", "questions.two", "topo", "out/tree", small, artifacts=True
    )
    for name in ("tree.json", "pdf2class.txt"):
        Path(f"own.{name}").write_bytes(Path("out", name).read_bytes())
    Path("side").write_bytes(Path("treeacc.speakers").read_bytes())
    stats = api.read_stats("treeacc", speakers=True)
    api.write_stats("perturbed", replace(stats, originals=stats))
    Path("side.originals").write_bytes(Path("perturbed.originals").read_bytes())
    Path("ali/log").mkdir(parents=True)


def beside(name: str) -> None:
    Path(name).unlink(missing_ok=True)
    os.link(INPUT, name)


def tree() -> None:
    read = api.read_tree(INPUT)
    read.pdfs(np.ones((2, read.context_width + 1), int))
    api.write_tree("again", read)
    assert api.read_tree("again") == read
    subject = api.Subject(INPUT)
    api.show_summary(subject), api.show_nodes(subject), api.show_pdfs(subject)


def side_file() -> None:
    beside("treeacc.speakers")
    cells = api.read_stats("treeacc", speakers=True).speakers
    assert cells and cells.presence(np.arange(4), 4).shape == (4, len(cells.names))


def read_originals() -> None:
    beside("perturbed.originals")
    api.read_stats("perturbed", speakers=True)


def read_alignment_logs() -> None:
    beside("ali/log/align.1.log")
    feature_evidence.find_feature_mismatches(feature_space.FeatureSpace(Path("ali")))


def check_file_kinds() -> None:
    for kind in (overwrite.TRANSFORMS, overwrite.REPORT, *overwrite._KIND_OF_FILE_NAME.values()):
        with suppress(api.StatetieError):
            overwrite.check_outputs([(INPUT, kind)])


def own_files():
    def description() -> None:
        subject = api.Subject("out")
        api.show_summary(subject), api.show_nodes(subject), api.show_pdfs(subject)

    def classes() -> None:
        regression._read_pdf_classes(INPUT, Path("out/tree"), api.read_tree("out/tree").num_pdfs).first(2)

    def counts() -> None:
        if read := usage_file.read_usage("treeacc"):
            read.require("treeacc", 0.1)

    return [
        lambda: [beside(name) for name in ("out/tree.json", "out/stages.json", "treeacc.usage")],
        description,
        classes,
        counts,
        lambda: workspace.Workspace(Path("out")).reuse(1, {}),
        lambda: api.read_mapping(INPUT),
    ]


def option_words() -> None:
    text = INPUT.read_bytes().decode(errors="replace")
    if "config" not in text.lower():
        options.parse_options(text.split(), {"left-context": 4, "norm-vars": False, "floor": 0.1}, "options")


def script_ranges() -> None:
    script = tables.Script(INPUT, api.read_matrix)
    script.files()
    for _, name in script.places.values():
        if ranged := tables._RANGED.fullmatch(name):
            tables._cut(np.zeros((3, 2)), ranged[2])


def archive(decode):
    return lambda: list(api.read_table(INPUT, decode))


GROUPS = {
    "tree": (["tree.*"], [tree]),
    "treeacc": (["treeacc", "treeacc.text"], [lambda: check_context(api.read_stats(INPUT), 2, 1)]),
    "questions": (["questions*"], [lambda: api.read_questions(INPUT)]),
    "model": (
        ["model.*", "topo*"],
        [lambda: api.read_gmm_model(INPUT).moments(), lambda: topology.read_topology_file(INPUT)],
    ),
    "archives": (
        ["archive.*"],
        [*map(archive, [api.read_matrix, api.read_alignment, api.read_posterior, api.read_class_transforms])],
    ),
    "lists": (
        ["list.*"],
        [
            lambda: phone_lists.read_phone_names(INPUT),
            lambda: phone_lists.read_roots(INPUT),
            lambda: phone_lists.read_disjoint_sets(INPUT, PhoneNames()),
            lambda: phone_lists.read_question_sets(INPUT, PhoneNames({1: "a"})),
            lambda: phone_lists.read_phone_map(INPUT),
            lambda: tables.read_word_map(INPUT),
            script_ranges,
            option_words,
        ],
    ),
    "yaml": (
        ["yaml*"],
        [lambda: config.load_settings(INPUT, folder="exp"), lambda: api.load_map_settings(INPUT)],
    ),
    "own": (["own.*"], own_files()),
    "side": (["side*"], [side_file, read_originals]),
    "logs": (["log"], [read_alignment_logs]),
    "outputs": (["own.*", "tree.*", "list.*", "archive.transforms"], [check_file_kinds]),
}


def main(group: str, seconds: str, folder: str) -> None:
    kept, work = Path(folder).resolve(), tempfile.mkdtemp()
    (kept / group).mkdir(parents=True, exist_ok=True)
    os.chdir(work)
    make_first_inputs()
    patterns, parsers = GROUPS[group]
    for path in (path for pattern in patterns for path in Path().glob(pattern)):
        (kept / group / path.name).write_bytes(path.read_bytes())
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    faults, inputs = set(), 0

    def try_input(content: bytes) -> None:
        nonlocal inputs
        inputs += 1
        INPUT.unlink(missing_ok=True)
        INPUT.write_bytes(content)
        for parse in parsers:
            try:
                parse()
            except api.StatetieError:
                pass
            except Exception as error:
                places = [
                    (frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)
                ]
                name = hashlib.sha256(repr((type(error), places[:9])).encode()).hexdigest()[:8]
                if name not in faults:
                    faults.add(name)
                    (kept / f"{group}-fault-{name}").write_bytes(content)
                    (kept / f"{group}-fault-{name}.txt").write_text(traceback.format_exc())
        if time.process_time() > float(seconds):
            print(f"{group}: {inputs:,} inputs, {len(faults)} faults", flush=True)
            subprocess.run(["rm", "-r", work], check=True)
            os._exit(bool(faults))

    flags = ["-timeout=20", "-rss_limit_mb=2048", "-max_len=4096", f"-artifact_prefix={kept}/{group}-"]
    atheris.Setup([sys.argv[0], str(kept / group), *flags], try_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
