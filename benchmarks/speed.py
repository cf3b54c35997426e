"""Times statetie beside stock Kaldi, checks that their trees agree, and prints Markdown tables.

Run it from a recipe folder, with both on the PATH. The alignments must use CMVN and deltas with their
default options.
"""

import argparse
import filecmp
import json
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import in_turn, measure, row, table, typical

GENERATE = shlex.join([sys.executable, str(Path(__file__).with_name("generated.py"))])
QUORUM = "mdl, quorum 0.5"
CONFIGS = {"mdl": "", QUORUM: "quorum: 0.5", "stc": "method: stc", "cv": "method: cv"}
SCALES = [(20, 100, 100), (200, 100, 100), (20, 1000, 100), (20, 100, 1000), (1000, 2000, 100)]


class Suites:
    def __init__(self, data: str, lang: str, ali: str, work: str) -> None:
        self._data, self._lang, self._ali, self._work = data, lang, ali, work
        self._inputs = f"{data} {lang} {ali}"
        self.differing: list[str] = []

    def _config(self, method: str) -> str:
        if method not in CONFIGS:
            return method
        Path(self._work, "config.yaml").write_text(CONFIGS[method])
        return f"{self._work}/config.yaml"

    @staticmethod
    def _heads() -> None:
        table(
            "Command",
            "Width",
            "Kaldi, s",
            "statetie, s",
            "Faster",
            "In CPU time",
            "Kaldi, MB",
            "statetie, MB",
        )

    @staticmethod
    def _beside(label: str, width: int, kaldi: str, ours: str) -> None:
        rounds = in_turn(kaldi, ours)
        theirs, own = map(typical, zip(*rounds, strict=True))
        ratios = (f"{median(first[kind] / second[kind] for first, second in rounds):.2f}x" for kind in (0, 1))
        sizes = (f"{cost.megabytes:.0f}" for cost in (theirs, own))
        row(label, width, f"{theirs.wall:.2f}", f"{own.wall:.2f}", *ratios, *sizes)

    def _program(self, name: str, width: int, arguments: str, note: str = "") -> str:
        """OUT in the arguments is each side's own file. Returns Kaldi's command."""
        kaldi, ours = (
            f"{name} {arguments.replace('OUT', f'{self._work}/{who}')}" for who in ("kaldi", "ours")
        )
        self._beside(f"`{name}`{note}", width, kaldi, f"STATETIE_CONFIG=ml statetie {ours}")
        if name == "build-tree" and not filecmp.cmp(
            f"{self._work}/kaldi.tree", f"{self._work}/ours.tree", False
        ):
            self.differing.append(f"width {width}{note}")
        return kaldi

    def kaldi(self) -> None:
        """Each of Kaldi's programs writes the inputs of the next."""
        data, lang, ali, work = self._data, self._lang, self._ali, self._work
        pipe = (
            f"apply-cmvn --utt2spk=ark:{data}/utt2spk scp:{data}/cmvn.scp scp:{data}/feats.scp ark:- |"
            " add-deltas ark:- ark:-"
        )
        self._heads()
        for width in (2, 3, 5):
            context = f"--context-width={width} --central-position={width // 2}"
            growing = f"{lang}/phones/roots.int {work}/kaldi.qst {lang}/topo"
            steps = {
                "acc-tree-stats": f"{context} --ci-phones=$(cat {lang}/phones/context_indep.csl) "
                f'{ali}/final.mdl "ark:{pipe} |" "ark:gunzip -c {ali}/ali.*.gz |" OUT.job',
                "sum-tree-stats": f"OUT.acc {work}/kaldi.job {work}/kaldi.job",
                "cluster-phones": f"{context} {work}/kaldi.job {lang}/phones/sets.int OUT.int; "
                f"cat {lang}/phones/extra_questions.int >>OUT.int",
                "compile-questions": f"{context} {lang}/topo {work}/kaldi.int OUT.qst",
                "build-tree": f"{context} --max-leaves=2000 {work}/kaldi.job {growing} OUT.tree",
            }
            commands = {name: self._program(name, width, arguments) for name, arguments in steps.items()}
            del commands["sum-tree-stats"]  # one job needs no sum
            run = f"statetie run --stage 1 --set context_width={width} --set central_position={width // 2}"
            self._beside("`run`", width, "\n".join(commands.values()), f"{run} {self._inputs} {work}/out")
            for method in CONFIGS if width == 3 else ():
                measure(f"{run} --stop-stage 1 --config {self._config(method)} {self._inputs} {work}/out")
                swapped = f"STATETIE_RECIPE=. STATETIE_CONFIG={self._config(method)} statetie build-tree"
                ours = f"{swapped} {context} {work}/out/treeacc {growing} {work}/out/tree"
                self._beside(f"swapped `build-tree`, {method}", width, commands["build-tree"], ours)
        alone = typical(costs[0] for costs in in_turn(f"{pipe} >/dev/null"))
        print(f"\nThe feature pipe alone: {alone.wall:.2f} s")

    def million(self) -> None:
        folder = f"{self._work}/million"
        measure(f"{GENERATE} {folder} 500 10 --questions 250 --triphones 380000 --pooled")
        self._heads()
        files = " ".join(f"{folder}/{name}" for name in ("treeacc", "roots.int", "questions.qst", "topo"))
        self._program("build-tree", 3, f"--max-leaves=10000 {files} OUT.tree", ", a million records")
        shutil.rmtree(folder)

    def start(self) -> None:
        """The last row is the worst case: a read-only install that came without bytecode."""
        package = Path(__file__).parents[1] / "steps_py"
        shutil.copytree(package, f"{self._work}/steps_py", ignore=shutil.ignore_patterns("__pycache__"))
        work, lang = self._work, self._lang
        arguments = f"compile-questions {lang}/topo {lang}/phones/sets.int {work}/qst"
        table("`compile-questions`", "Seconds")
        for label, command in {
            "installed by pip, which compiles": f"statetie {arguments}",
            "with a YAML file": f"STATETIE_CONFIG=mdl statetie {arguments}",
            "never compiled": f"PYTHONPATH={work} {sys.executable} -BPm steps_py {arguments}",
        }.items():
            row(label, f"{typical(costs[0] for costs in in_turn(command)).wall:.2f}")

    def scale(self) -> None:
        methods, folder = ("mdl", QUORUM, "cv"), f"{self._work}/scale"
        table("Hours", "Speakers", "Questions", *methods)
        files = " ".join(
            f"{folder}/{name}" for name in ("treeacc", "roots.int", "questions.qst", "topo", "tree")
        )
        for hours, speakers, questions in SCALES:
            measure(f"{GENERATE} {folder} {hours} {speakers} --questions {questions}")
            cells = []
            for method in methods:
                config = f"STATETIE_RECIPE=. STATETIE_CONFIG={self._config(method)}"
                cost = measure(f"{config} statetie build-tree {files}", watch_memory=True)
                leaves = json.loads(Path(folder, "tree.json").read_text())["summary"]["leaves"]
                cells.append(f"{cost.wall:.0f} s, {cost.megabytes / 1000:.1f} GB, {leaves:,} leaves")
            row(f"{hours:,}", f"{speakers:,}", f"{questions:,}", *cells)

    def others(self) -> None:
        from debugging_commands import time_commands  # needs Playwright

        time_commands(self._inputs, self._lang, self._work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["kaldi", "million", "start", "others", "scale"]
    parser.add_argument("folders", nargs=3, metavar="FOLDER", help="data, lang and alignments")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        if any(shlex.quote(folder) != folder for folder in (*options.folders, work)):
            sys.exit("Kaldi's pipes need folder names without spaces or shell characters")
        suites = Suites(*options.folders, work)
        for name in options.only:
            getattr(suites, name)()
    if suites.differing:
        sys.exit(f"The trees differ at {'; '.join(suites.differing)}")


if __name__ == "__main__":
    main()
