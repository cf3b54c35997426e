"""The command line of `statetie compare`."""

import argparse
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from steps_py.core.errors import StatetieError

if TYPE_CHECKING:
    from steps_py.core.settings import Settings

_MOST_SIZES = 1000
_PLOT = "compare.png"
_FORMATS = {"text": "compare.txt", "csv": "compare.csv", "json": "compare.json"}


def add_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser(
        "compare", help="methods and sizes side by side, on held-out speakers", allow_abbrev=False
    )
    add = parser.add_argument
    add(
        "--methods",
        metavar="LIST",
        help="presets or YAML files, as in cv,mdl:quorum=0.5 (default: ml,mdl,stc,cv)",
    )
    add("--weights", metavar="LIST", help="a curve for each, for mdl and stc, as in 0.5,1,2")
    add("--leaves", metavar="LIST", help="ceilings, as in 500,1000 or FIRST:LAST:STEP, or none")
    add("--tree", action="append", default=[], metavar="FILE", help="an existing tree; may be repeated")
    add("--dev", nargs=2, metavar=("DATA", "ALI_DIR"), help="test on these, and hold out no speakers")
    add("--config", metavar="YAML", help="settings for all methods; they override a preset's")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="beats all files")
    add("--format", choices=_FORMATS, default="text", help="of what is printed")
    add(
        "--write", nargs=2, action="append", default=[], metavar=("ROW", "FILE"), help="write that row's tree"
    )
    add("data", metavar="DATA", help="data folder")
    add("lang", metavar="LANG", help="lang folder")
    add("alignments", metavar="ALI_DIR", help="its alignments")
    add("out", nargs="?", metavar="OUT_DIR", help="keep the table in each format, and the plot, here")
    parser.set_defaults(action=_compare)


def _compare(options: argparse.Namespace) -> None:
    from steps_py.comparison.compare import compare
    from steps_py.core.files import write_text
    from steps_py.kaldi.trees import write_tree
    from steps_py.pipeline.overwrite import TREE, check_output_directory, check_outputs
    from steps_py.pipeline.workspace import workspace

    for row, _ in options.write:
        _whole_number(row, "--write")
    inputs = [Path(tree) for tree in options.tree]
    check_outputs([(Path(file), TREE) for _, file in options.write], inputs)
    if options.out:
        check_output_directory(Path(options.out), [*_FORMATS.values(), _PLOT], inputs)
    result = compare(
        options.data,
        options.lang,
        options.alignments,
        _methods(options),
        leaves=None if options.leaves is None else _sizes(options.leaves),
        trees=options.tree,
        dev=options.dev and tuple(options.dev),
    )
    print(getattr(result, options.format)(), end="", flush=True)
    if options.out:
        with workspace(Path(options.out)) as work:
            for form, name in _FORMATS.items():
                write_text(work.draft / name, getattr(result, form)())
            (work.draft / _PLOT).write_bytes(result.png())
    for row, file in options.write:
        if int(row) > len(result.rows):
            raise StatetieError(f"--write {row}: the table has {len(result.rows)} rows")
        write_tree(Path(file), result.rows[int(row) - 1].tree)


def _methods(options: argparse.Namespace) -> "dict[str, Settings]":
    from steps_py.core.settings import METHODS, WEIGHTED_METHODS
    from steps_py.pipeline.config import load_compared_settings, load_settings

    methods = {}
    names = _words(options.methods or ",".join(METHODS), "--methods")
    for name, settings in load_compared_settings(names, options.config, options.set).items():
        if options.weights and settings.method in WEIGHTED_METHODS:
            for word in _words(options.weights, "--weights"):
                weight = load_settings(None, [f"weight={word}"]).weight
                methods[f"{name}:weight={word}"] = replace(settings, weight=weight)
        else:
            methods[name] = settings
    return methods


def _words(text: str, flag: str) -> list[str]:
    if not (words := [word.strip() for word in text.split(",") if word.strip()]):
        raise StatetieError(f"{flag} names nothing")
    return words


def _sizes(text: str) -> list[int]:
    sizes: list[int] = []
    for word in [] if text == "none" else _words(text, "--leaves"):
        numbers = [_whole_number(part, "--leaves") for part in word.split(":")]
        if len(numbers) == 3 and numbers[0] <= numbers[1]:
            sizes += range(numbers[0], numbers[1] + 1, numbers[2])[: _MOST_SIZES + 1]
        elif len(numbers) == 1:
            sizes += numbers
        else:
            raise StatetieError(f"--leaves {word}: a range is FIRST:LAST:STEP, such as 500:4000:500")
    if len(sizes) > _MOST_SIZES:
        raise StatetieError(f"--leaves names more than {_MOST_SIZES:,} sizes")
    return sizes


def _whole_number(word: str, flag: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", word):
        raise StatetieError(f"{flag}: expected a whole number of at least 1, not {word!r}")
    return int(word)
