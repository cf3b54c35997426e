"""The commands that serve adaptation: regtree, map and map-transforms."""

import argparse
import sys

from steps_py.core.errors import StatetieError


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    regtree = commands.add_parser("regtree", help="a Kaldi regression tree for a model", allow_abbrev=False)
    source = regtree.add_mutually_exclusive_group(required=True)
    source.add_argument("--classes", type=int, metavar="N", help="number of base classes")
    source.add_argument(
        "--side", choices=("input", "output", "global"), help="take those of the mapping in OUT_DIR"
    )
    regtree.add_argument("--by-gaussian", action="store_true", help="let Gaussians leave their pdf's class")
    regtree.add_argument(
        "--min-gaussians", type=int, default=1, metavar="N", help="merge classes with fewer, as MLLR needs"
    )
    regtree.add_argument("folder", metavar="OUT_DIR", help="the folder with the tree")
    regtree.add_argument("model", metavar="MODEL", help="a GMM model trained on it")
    regtree.add_argument("out", metavar="REGTREE_OUT")
    regtree.set_defaults(action=_regtree)

    pair = commands.add_parser(
        "map",
        help="map between the models of two languages",
        epilog="Speakers adapt in the input language. A model folder has final.mdl, tree and ali.*.gz.",
        allow_abbrev=False,
    )
    pair.add_argument("--config", metavar="YAML", help="a settings file")
    pair.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="beats the file")
    pair.add_argument("--method", choices=("stc", "kld"), help="the same as --set method=...")
    pair.add_argument(
        "--grow-trees", action="store_true", help="grow each language's tree beneath the shared"
    )
    pair.add_argument("--shared-tree", metavar="MAP_DIR", help="take the shared tree of an earlier mapping")
    for side in ("input", "output"):
        for folder in ("DATA", "LANG", "MODEL_DIR"):
            pair.add_argument(side, action="append", metavar=f"{side.upper()}_{folder}")
    pair.add_argument("out", metavar="MAP_DIR", help="where the mapping goes")
    pair.set_defaults(action=_map)

    carry = commands.add_parser(
        "map-transforms", help="carry transforms through a mapping", allow_abbrev=False
    )
    carry.add_argument(
        "--global-transforms",
        metavar="TABLE",
        help="from global.regtree, to smooth towards (default: the mean of the class transforms)",
    )
    carry.add_argument(
        "--class-weight", type=float, metavar="W", help="what a class keeps of its own (default: 0.5)"
    )
    carry.add_argument(
        "--match-voices",
        action=argparse.BooleanOptionalAction,
        help="make up for the models' difference (default: yes)",
    )
    carry.add_argument("--exact", action="store_true", help="copy each transform as it was estimated")
    carry.add_argument("folder", metavar="MAP_DIR")
    carry.add_argument("input_model", metavar="INPUT_MODEL")
    carry.add_argument("output_model", metavar="OUTPUT_MODEL")
    carry.add_argument("transforms", metavar="TRANSFORMS_IN", help="ark:FILE, estimated with input.regtree")
    carry.add_argument("out", metavar="TRANSFORMS_OUT", help="ark:FILE, to use with output.regtree")
    carry.set_defaults(action=_map_transforms)


def _regtree(options: argparse.Namespace) -> None:
    from steps_py.pipeline.map_transforms import mapped_regtree
    from steps_py.pipeline.regression import regtree

    if options.side and (options.by_gaussian or options.min_gaussians > 1):
        raise StatetieError(
            "--by-gaussian and --min-gaussians go with --classes: a mapping fixes its classes"
        )
    if options.side:
        classes = mapped_regtree(options.folder, options.side, options.model, options.out)
    else:
        classes = regtree(
            options.folder,
            options.model,
            options.out,
            options.classes,
            by_gaussian=options.by_gaussian,
            min_gaussians=options.min_gaussians,
        )
    fewer = f"; the model is too small for {options.classes}" if classes < (options.classes or 0) else ""
    print(f"Regression classes: {classes}{fewer}", file=sys.stderr)


def _map(options: argparse.Namespace) -> None:
    from steps_py.pipeline.map_languages import MAPPING, load_map_settings, map_languages

    summary = map_languages(
        options.input,
        options.output,
        options.out,
        load_map_settings(options.config, options.set + [f"method={options.method}"] * bool(options.method)),
        grow_trees=options.grow_trees,
        shared_tree=options.shared_tree,
    )
    print(*summary.lines(), f"Mapping: {options.out.rstrip('/')}/{MAPPING}", sep="\n")


def _map_transforms(options: argparse.Namespace) -> None:
    from steps_py.pipeline.map_transforms import map_transforms

    given = {name: getattr(options, name) for name in ("global_transforms", "class_weight", "match_voices")}
    given = {name: value for name, value in given.items() if value is not None}
    if options.exact:
        if given:
            raise StatetieError("--exact excludes --global-transforms, --class-weight and --match-voices")
        given = {"class_weight": 1.0, "match_voices": False}
    count = map_transforms(
        options.folder,
        options.input_model,
        options.output_model,
        options.transforms,
        options.out,
        **given,
    )
    print(f"Sets of transforms carried: {count}", file=sys.stderr)
