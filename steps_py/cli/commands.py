"""statetie's own commands."""

import argparse
import shlex
import sys
import tempfile
from collections.abc import Mapping
from contextlib import nullcontext

from steps_py import __version__
from steps_py.cli import adaptation_commands, compare_command, debugging_commands, speech2vec_commands


def run_command(arguments: list[str], kaldi_programs: Mapping[str, str]) -> int:
    """Returns the exit status. `kaldi_programs` are only listed in the help."""
    parser = argparse.ArgumentParser(prog="statetie", description="State-tying trees for Kaldi recipes.")
    parser.add_argument("--version", action="version", version=f"statetie {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="build a tree by each method from bundled data")
    demo.add_argument("folder", nargs="?", metavar="DIR", help="keep the data and the trees here")
    demo.set_defaults(action=_demo)

    run = commands.add_parser(
        "run",
        help="from features and alignments to a tree",
        epilog="Stages: 0 check, 1 accumulate, 2 find questions, 3 grow the tree.",
        allow_abbrev=False,
    )
    run.add_argument(
        "--config", metavar="YAML", help="a settings file, or a preset: ml, mdl, stc, cv or recommended"
    )
    run.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="beats the file")
    run.add_argument("--stage", type=int, default=0, metavar="N", help="reuse the stages before this one")
    run.add_argument("--stop-stage", type=int, default=3, metavar="N", help="the last stage to run")
    run.add_argument("--nj", type=int, default=1, metavar="N", help="number of accumulation jobs")
    run.add_argument("--cmd", help="a Kaldi job launcher, such as run.pl (default: local processes)")
    run.add_argument(
        "--force", action="store_true", help="replace the tree of a directory that holds a model"
    )
    run.add_argument("data", metavar="DATA", help="data folder, with feats.scp, cmvn.scp and utt2spk")
    run.add_argument("lang", metavar="LANG", help="lang folder")
    run.add_argument("alignments", metavar="ALI_DIR", help="folder with final.mdl and ali.*.gz")
    run.add_argument("out", metavar="OUT_DIR", help="where the tree goes")
    run.set_defaults(action=_run)

    enable = commands.add_parser("enable", help="make a recipe build its trees with statetie")
    enable.add_argument(
        "--config",
        metavar="YAML",
        help="a settings file, or a preset: ml, mdl, stc, cv or recommended (default: the earlier one)",
    )
    enable.set_defaults(action=_enable)
    disable = commands.add_parser("disable", help="give a recipe's trees back to Kaldi")
    disable.set_defaults(action=_disable)
    for switch in (enable, disable):
        switch.add_argument("recipe", metavar="RECIPE_DIR", help="the folder with path.sh")

    compare_command.add_command(commands)
    debugging_commands.add_commands(commands)
    adaptation_commands.add_commands(commands)
    speech2vec_commands.add_commands(commands)
    for name, purpose in kaldi_programs.items():
        commands.add_parser(name, help=purpose)
    options = parser.parse_args(arguments or ["--help"])
    status: int | None = options.action(options)
    sys.stdout.flush()
    return status or 0


def _run(options: argparse.Namespace) -> None:
    from steps_py.pipeline.config import select_settings
    from steps_py.pipeline.run import run

    settings, override_messages = select_settings(options.config, options.set, options.out)
    for message in override_messages:
        print(message, flush=True)
    summary = run(
        options.data,
        options.lang,
        options.alignments,
        options.out,
        settings,
        stage=options.stage,
        stop_stage=options.stop_stage,
        jobs=options.nj,
        cmd=options.cmd,
        force=options.force,
        log_messages=override_messages,
    )
    if summary:
        print(*summary.lines(), f"Tree: {options.out.rstrip('/')}/tree", sep="\n")
    else:
        print(f"Stopped after stage {options.stop_stage}.")


def _enable(options: argparse.Namespace) -> None:
    from steps_py.swap.switch import enable, read_enabled_config

    state = "now builds" if enable(options.recipe, options.config) else "already builds"
    config = options.config or read_enabled_config(options.recipe)
    settings = f"the settings of {config}" if config else "the default settings (mdl)"
    print(f"{options.recipe} {state} its trees with statetie, under {settings}.")
    print(f"Checked: it finds our build-tree. To undo: statetie disable {shlex.quote(options.recipe)}")


def _disable(options: argparse.Namespace) -> None:
    from steps_py.swap.switch import disable

    state = "builds its trees with Kaldi again" if disable(options.recipe) else "was not enabled"
    print(f"{options.recipe} {state}.")


def _demo(options: argparse.Namespace) -> None:
    from steps_py.pipeline.demo import demo

    with nullcontext(options.folder) if options.folder else tempfile.TemporaryDirectory() as folder:
        trees = demo(folder)
    print("Training: telephone prompts by Allison Smith (CC BY-SA 3.0) and four synthetic voices.")
    print("Held out: two other synthetic voices. Likelihood is per frame; higher is better.\n")
    print("method  leaves  held-out likelihood  leaves that miss a speaker")
    for summary, likelihood in trees:
        assert summary.coverage
        missing = summary.coverage.leaves_missing_a_speaker
        print(f"{summary.method:<6}  {summary.leaves:>6}  {likelihood:>19.3f}  {missing:>26}")
    if options.folder:
        print(f"\nThe data and the trees are in {options.folder}.")
    else:
        print("\n`statetie demo DIR` keeps the data and the trees.")
