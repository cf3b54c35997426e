"""The five programs with Kaldi's names: from a command line to the library call, or to stock Kaldi.

Each imports only its own code, since a recipe starts them afresh.
"""

import logging
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from steps_py.cli.kaldi_flags import FLAGS, Flags, with_flags
from steps_py.core.errors import StatetieError
from steps_py.core.settings import Settings
from steps_py.kaldi.options import parse_options
from steps_py.kaldi.phone_lists import parse_id_list
from steps_py.kaldi.streams import plain_file
from steps_py.pipeline.config import (
    CONTEXT_KEYS,
    apply_overrides,
    settings_from,
    value_of,
    warn_of_unused_settings,
)
from steps_py.pipeline.config_file import STOCK, Config, Given, read_config
from steps_py.swap.shims import RECIPE_VARIABLE, TWO_LEVEL_PROGRAM

log = logging.getLogger(__name__)


def _only(config: Config, *keys: str) -> Settings:
    """For the programs that, as in Kaldi, need not be told the whole context."""
    return settings_from({key: config[key] for key in keys if key in config})


def _in_recipe() -> bool:
    return RECIPE_VARIABLE in os.environ


def _acc_tree_stats(files: list[str], flags: Flags, config: Config) -> None:
    from steps_py.pipeline.statistics_programs import acc_tree_stats

    model, features, alignments, out = files
    acc_tree_stats(
        model,
        features,
        alignments,
        out,
        settings_from(config),
        context_independent=parse_id_list(flags["ci-phones"], "--ci-phones"),
        phone_map=flags["phone-map"],
        posteriors=flags["posteriors"],
        utt2spk=f"ark:{utt2spk}" if (utt2spk := value_of(config, "utt2spk")) else "",
        count_speakers=_in_recipe(),
        binary=flags["binary"],
    )


def _sum_tree_stats(files: list[str], flags: Flags, config: Config) -> None:
    from steps_py.pipeline.statistics_programs import sum_tree_stats

    needed = _only(config, "method", "quorum", "centre_speakers").needs_speakers
    speakers = needed or (None if _in_recipe() else False)
    # Kaldi's scripts end without a word if this step fails, so in a recipe build-tree refuses.
    max_lost = 1.0 if _in_recipe() else _only(config, "max_lost").max_lost
    sum_tree_stats(
        files[0],
        files[1:],
        speakers=speakers,
        binary=flags["binary"],
        max_lost=max_lost,
        max_memory=_only(config, "max_memory").max_memory,
    )


def _cluster_phones(files: list[str], flags: Flags, config: Config) -> None:
    from steps_py.pipeline.questions_programs import cluster_phones

    if flags["mode"] not in ("questions", "k-means"):
        raise StatetieError(f"--mode must be questions or k-means, not {flags['mode']!r}")
    if (flags["mode"] == "k-means") != (flags["num-classes"] != -1):
        raise StatetieError("--mode=k-means and --num-classes go together")
    stats, sets, out = files
    cluster_phones(
        stats,
        sets,
        out,
        pdf_classes=parse_id_list(flags["pdf-class-list"], "--pdf-class-list", least=0),
        num_classes=flags["num-classes"] if flags["mode"] == "k-means" else None,
        named=_only(config, "questions").questions,
        **{key: config[key].value for key in CONTEXT_KEYS if key in config},
    )


def _compile_questions(files: list[str], flags: Flags, config: Config) -> None:
    from steps_py.pipeline.questions_programs import compile_questions

    settings = _only(config | {"central_position": Given(0, "")}, "questions", *CONTEXT_KEYS)
    topo, questions, out = files
    compile_questions(
        topo,
        questions,
        out,
        context_width=settings.context_width,
        refine_passes=flags["num-iters-refine"],
        named=settings.questions,
        binary=flags["binary"],
    )


def _build_tree(files: list[str], flags: Flags, config: Config) -> None:
    from steps_py.pipeline.tree_program import build_tree

    settings = settings_from(config)
    stats, roots, questions, topo, out = files
    ready_made = Path(config["tree"].value) if value_of(config, "tree") else None
    if not ready_made:
        warn_of_unused_settings(config)
    build_tree(
        stats,
        roots,
        questions,
        topo,
        out,
        settings,
        binary=flags["binary"],
        ready_made=ready_made,
        artifacts=_in_recipe(),
    )


class _Program(NamedTuple):
    arguments: str
    flags: str
    action: Callable[[list[str], Flags, Config], None]


_TWO_LEVEL_ARGUMENTS = ("stats", "roots", "questions", "topo", "tree", "mapping")
_CONTEXT = "context-width central-position"
_PROGRAMS = {
    "acc-tree-stats": _Program(
        "MODEL FEATURES ALIGNMENTS STATS_OUT",
        f"binary {_CONTEXT} var-floor ci-phones phone-map posteriors utt2spk",
        _acc_tree_stats,
    ),
    "sum-tree-stats": _Program("STATS_OUT STATS...", "binary", _sum_tree_stats),
    "cluster-phones": _Program(
        "STATS SETS QUESTIONS_OUT", f"{_CONTEXT} pdf-class-list mode num-classes", _cluster_phones
    ),
    "compile-questions": _Program(
        "TOPO QUESTIONS COMPILED_OUT", f"binary {_CONTEXT} num-iters-refine", _compile_questions
    ),
    "build-tree": _Program(
        "STATS ROOTS COMPILED_QUESTIONS TOPO TREE_OUT",
        f"binary {_CONTEXT} max-leaves thresh cluster-thresh round-num-leaves",
        _build_tree,
    ),
}


def run_program(name: str, arguments: list[str]) -> int:
    """Returns the exit status."""
    if name == TWO_LEVEL_PROGRAM:
        return _run_two_level(arguments)
    program = _PROGRAMS[name]
    defaults = {flag: FLAGS[flag][0] for flag in program.flags.split()}
    given, files = parse_options(arguments, defaults, "command line")
    wanted = len(program.arguments.split())
    fits = len(files) == wanted or (len(files) > wanted and program.arguments.endswith("..."))
    if given.get("help") or not fits:
        print(f"Usage: statetie {name} [options] {program.arguments}\n", file=sys.stderr)
        for flag, default in defaults.items():
            print(f"  --{f'{flag}={str(default).lower()}':<24} {FLAGS[flag][1]}", file=sys.stderr)
        print("\nSettings, such as the method, come from the YAML file in STATETIE_CONFIG.", file=sys.stderr)
        return 0 if given.get("help") else 1
    if given.get("print-args", True):
        print(shlex.join(["statetie", name, *arguments]), file=sys.stderr)
    out = files[next(i for i, word in enumerate(program.arguments.split()) if word.endswith("_OUT"))]
    config = _config_for(out)
    if value_of(config, "tree"):
        without_speakers = {"method": "ml", "quorum": None, "centre_speakers": False}
        config |= {key: Given(value, "") for key, value in without_speakers.items()}
    elif value_of(config, "method") == STOCK:
        from steps_py.swap.stock import run_stock

        return run_stock(name, arguments, out)
    program.action(files, defaults | given, with_flags(config, given))
    return 0


def _run_two_level(arguments: list[str]) -> int:
    from steps_py.swap.stock import run_stock, run_two_level

    files = [argument for argument in arguments if not argument.startswith("--")]
    if len(files) != len(_TWO_LEVEL_ARGUMENTS):  # Kaldi's program prints its usage
        return run_stock(TWO_LEVEL_PROGRAM, arguments, "")
    file_of_role = dict(zip(_TWO_LEVEL_ARGUMENTS, files, strict=True))
    config = _config_for(file_of_role["tree"])
    max_lost = _only(config, "max_lost").max_lost
    return run_two_level(arguments, file_of_role["stats"], file_of_role["tree"], max_lost)


def _config_for(out: str) -> Config:
    if source := os.environ.get("STATETIE_CONFIG"):
        log.info("Settings: %s", source)
    path = plain_file(out)
    recipe = Path(os.environ.get(RECIPE_VARIABLE, "."))
    config, messages = apply_overrides(read_config(source), path and path.parent, recipe)
    for message in messages:
        log.info("%s", message)
    return config
