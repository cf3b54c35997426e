"""The command lines of check, show, trace, why, diff and report."""

import argparse
import gc
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from steps_py.core.errors import StatetieError
from steps_py.core.text import format_json

if TYPE_CHECKING:
    from steps_py.explain.subject import Subject

_TREE = "a Kaldi tree, or its folder"


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    def command(
        name: str, purpose: str, action: Callable[[argparse.Namespace], int | None]
    ) -> Callable[..., Any]:
        parser = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        parser.set_defaults(action=action)
        parser.add_argument("--json", action="store_true", help="print JSON")
        if name != "check":
            parser.add_argument("--phones", metavar="FILE", help="phones.txt (default: that beside the tree)")
            parser.add_argument("--stats", metavar="FILE", help="a treeacc (default: that beside the tree)")
            parser.add_argument("tree", metavar="TREE", help=_TREE)
        return parser.add_argument

    add = command("check", "what is wrong with the inputs, or with a tree and a model", _check)
    add("--config", metavar="YAML", help="the settings to check with")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="beats the file")
    add("--quick", action="store_true", help="read no features or alignments")
    add("--tree", metavar="FILE", help="check that --model was trained on this")
    add("--model", metavar="FILE", help="a .mdl file of any kind")
    add("folders", nargs="*", metavar="DATA LANG ALI_DIR", help="as for run")

    add = command("show", "a tree's summary, nodes or pdfs", _show)
    add("--root", metavar="PHONE", help="the nodes that this phone reaches, as in AA or AA1_B")
    add("--node", type=_count, metavar="N", help="the nodes from this one down; 0 is the top")
    add("--depth", type=_count, metavar="N", help="at most this many levels of nodes")
    add("--dot", action="store_true", help="the nodes as a Graphviz graph")
    add("--pdfs", action="store_true", help="each pdf's phones, states and occupancy")
    add("--pdf", type=_count, metavar="N", help="the same for one pdf")

    add = command("trace", "a context's path to its pdf", _trace)
    add("context", nargs="+", metavar="PHONE", help="as in LEFT CENTRE RIGHT; <eps> is the edge")
    add("--pdf-class", type=_count, default=0, metavar="N", help="the HMM state's class (default: 0)")

    add = command("why", "a node's best questions, and what refused a split", _why)
    add("context", nargs="*", metavar="PHONE", help="a context, for the leaf that it reaches")
    add("--pdf-class", type=_count, default=0, metavar="N", help="of that context (default: 0)")
    add("--node", type=_count, metavar="N", help="a node, as show and trace number them")
    add("--pdf", type=_count, metavar="N", help="the first leaf with this pdf")
    add("--questions", metavar="FILE", help="questions.qst (default: that beside the tree)")
    add("--top", type=_count, default=5, metavar="N", help="how many questions to list (default: 5)")

    add = command("diff", "which contexts and frames two trees tie differently", _diff)
    add("other", metavar="OTHER_TREE", help=_TREE)
    add(
        "--top",
        type=_count,
        default=10,
        metavar="N",
        help="how many contexts to list; 0 is all (default: 10)",
    )

    add = command("report", "one HTML page about a tree", _report)
    add("page", nargs="?", metavar="HTML", help="default: report.html beside the tree")
    add("-o", "--output", metavar="HTML", help="the same")


def _count(word: str) -> int:
    if not (word.isascii() and word.isdigit()):
        raise argparse.ArgumentTypeError(f"expected a whole number from 0, not {word!r}")
    return int(word)


def _subject(options: argparse.Namespace, tree: str | None = None) -> "Subject":
    gc.disable()  # it would search a large tree's nodes again and again, and the process is short
    from steps_py.explain.subject import Subject

    return Subject(tree or options.tree, options.phones, options.stats)


def _print(options: argparse.Namespace, view: Any, lines: Callable[[Any], Iterable[str]]) -> None:
    print(format_json(view) if options.json else "\n".join(lines(view)))


def _check(options: argparse.Namespace) -> int:
    from steps_py.core.findings import ERROR, SEVERITIES
    from steps_py.core.phones import keep_lists_complete
    from steps_py.pipeline.check import check, check_model
    from steps_py.pipeline.config import load_settings

    pair = [options.tree, options.model]
    if len(options.folders) not in (0, 3) or any(pair) != all(pair) or not (options.folders or all(pair)):
        raise StatetieError("check takes DATA LANG ALI_DIR, or --tree FILE --model FILE, or both")
    with keep_lists_complete(options.json):
        findings = check_model(*pair) if all(pair) else []
        if options.folders:
            data, lang, alignments = options.folders
            findings += check(
                data, lang, alignments, load_settings(options.config, options.set), quick=options.quick
            )
    counts = {
        f"{severity}s": sum(found.severity == severity for found in findings) for severity in SEVERITIES
    }
    lines = [
        f"{found.severity}: {found}." if found.remedy else f"{found.severity}: {found}" for found in findings
    ]
    lines.append(", ".join(f"{name.capitalize()}: {count}" for name, count in counts.items()))
    _print(options, counts | {"findings": [asdict(found) for found in findings]}, lambda _: lines)
    return int(any(found.severity == ERROR for found in findings))


def _show(options: argparse.Namespace) -> None:
    from steps_py.explain import graphviz, show, text

    of_nodes = options.dot or (options.root, options.node, options.depth) != (None, None, None)
    of_pdfs = options.pdfs or options.pdf is not None
    if (of_nodes and of_pdfs) or (options.dot and options.json):
        raise StatetieError("show takes one view and one form at a time: pdfs or nodes, --dot or --json")
    subject = _subject(options)
    if of_pdfs:
        _print(options, show.show_pdfs(subject, options.pdf), text.pdf_lines)
    elif of_nodes:
        view = show.show_nodes(subject, options.root, options.node or 0, options.depth)
        _print(options, view, graphviz.graphviz_lines if options.dot else text.node_lines)
    else:
        _print(options, show.show_summary(subject), text.summary_lines)


def _trace(options: argparse.Namespace) -> None:
    from steps_py.explain.text import trace_lines
    from steps_py.explain.trace import trace

    _print(options, trace(_subject(options), options.context, options.pdf_class), trace_lines)


def _why(options: argparse.Namespace) -> None:
    from steps_py.explain.text import why_lines
    from steps_py.explain.trace import trace
    from steps_py.explain.why import why

    if [options.context or None, options.node, options.pdf].count(None) != 2:
        raise StatetieError("why takes one of: a context, --node N or --pdf N")
    subject, node = _subject(options), options.node
    if options.context:
        node = trace(subject, options.context, options.pdf_class)["path"][-1]["id"]
    elif options.pdf is not None:
        node = subject.leaves_of_pdf[subject.checked_pdf(options.pdf)][0]
    _print(options, why(subject, node, options.questions, options.top), why_lines)


def _diff(options: argparse.Namespace) -> None:
    from steps_py.explain.diff import diff
    from steps_py.explain.text import diff_lines

    _print(
        options, diff(_subject(options), _subject(options, options.other), options.top or None), diff_lines
    )


def _report(options: argparse.Namespace) -> None:
    from steps_py.core.files import write_text
    from steps_py.explain.report import report, report_data
    from steps_py.pipeline.overwrite import REPORT, check_outputs

    subject = _subject(options)
    if options.json:
        print(format_json(report_data(subject)))
        return
    page = Path(options.output or options.page or (subject.folder or Path()) / "report.html")
    check_outputs([(page, REPORT)])
    write_text(page, report(subject))
    print(f"Report: {page}")
