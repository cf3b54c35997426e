"""Uses a mapping: carries transforms through it, and expands its classes for a model."""

from pathlib import Path

from steps_py.core.errors import NoDataError, StatetieError, located
from steps_py.core.files import naming_os_errors
from steps_py.core.phones import shortened
from steps_py.core.settings import SHARE, fault_in
from steps_py.kaldi.gmm import GmmModel, read_gmm_model
from steps_py.kaldi.phone_lists import names_near
from steps_py.kaldi.regression import encode_regression_tree, read_class_transforms, write_class_transforms
from steps_py.kaldi.streams import Name, describe, plain_file
from steps_py.kaldi.tables import parse_specifier, read_table
from steps_py.mapping.carrying import Carrier
from steps_py.mapping.settings import SIDES
from steps_py.mapping.state_mapping import StateMapping, read_mapping, states_fingerprint
from steps_py.pipeline.map_languages import MAPPING
from steps_py.pipeline.overwrite import REGRESSION_TREE, TRANSFORMS, check_outputs
from steps_py.pipeline.regression import write_regression_tree
from steps_py.stats.feature_space import FeatureSpace


def mapped_regtree(folder: str | Path, side: str, model: Name, out: Name) -> int:
    """Write the input, output or global regression tree anew, after an edit or mixing up.

    Returns the number of classes.
    """
    if side not in (*SIDES, "global"):
        raise StatetieError(f"the side must be input, output or global, not {side!r}")
    check_outputs([(out, REGRESSION_TREE)], [model])
    mapping = read_mapping(Path(folder) / MAPPING)
    mixtures = _model_of(mapping, Path(folder), side.replace("global", "input"), model)
    return write_regression_tree(out, mapping.classes_of(side), mixtures)


def map_transforms(
    folder: str | Path,
    input_model: Name,
    output_model: Name,
    transforms: str,
    out: str,
    *,
    global_transforms: str | None = None,
    class_weight: float = 0.5,
    match_voices: bool = True,
) -> int:
    """Turn transforms estimated with input.regtree into ones for output.regtree. Returns how many sets.

    Tables are Kaldi specifiers. Each class keeps `class_weight` of its own transform. The rest is the
    speaker's `global_transforms`, from global.regtree, or else the mean of their class transforms.
    `match_voices` makes up for the difference between the two models. With a `class_weight` of 1 and
    without `match_voices`, transforms are copied exactly.
    """
    if fault := fault_in("the class weight", class_weight, SHARE):
        raise StatetieError(fault)
    tables = [parse_specifier(table).name for table in (transforms, global_transforms) if table]
    check_outputs([(out.partition(":")[2], TRANSFORMS)], [input_model, output_model, *tables])
    mapping, moments = read_mapping(Path(folder) / MAPPING), {}
    for side, name in zip(SIDES, (input_model, output_model), strict=True):
        model = _model_of(mapping, Path(folder), side, name)
        _check_regtree(mapping, Path(folder), side, model, name)
        moments[side] = model.moments()
    carrier = Carrier(mapping, moments if match_voices else None)
    overall = dict(read_table(global_transforms, read_class_transforms)) if global_transforms else {}
    carried = []
    for key, estimated in read_table(transforms, read_class_transforms):
        with located(f"{transforms}, entry {key}"):
            if global_transforms and key not in overall:
                raise StatetieError(f"{global_transforms} has no transform for it")
            carried.append((key, carrier.carry(estimated, overall.get(key), class_weight)))
    if not carried:
        raise NoDataError(f"{transforms} holds no transforms")
    write_class_transforms(out, carried)
    return len(carried)


def _check_regtree(mapping: StateMapping, folder: Path, side: str, model: GmmModel, name: Name) -> None:
    file = folder / f"{side}.regtree"
    with naming_os_errors(f"read {file}"):
        if file.read_bytes() != encode_regression_tree(
            mapping.classes_of(side).regression_tree(), model.sizes
        ):
            raise StatetieError(
                f"{file} is out of date: {MAPPING} was edited, or {describe(name)} has other mixture sizes. "
                f"Run `statetie regtree --side {side} {folder} {name} {file}`"
                + ", and estimate the transforms again"
                * (side == "input")
            )


def _model_of(mapping: StateMapping, folder: Path, side: str, name: Name) -> GmmModel:
    """The model, if it is the one that this side was made for, or a later one on its tree and features."""
    model, wanted, path = read_gmm_model(name), mapping.models[side], plain_file(name)
    states, names = states_fingerprint(model), names_near(name)
    if states != wanted.states_sha256 and any(
        states == each.states_sha256 for each in mapping.models.values()
    ):
        cause = "it is that of the other language"
    elif names.names and (differing := names.unlike(wanted.names)):
        cause = f"the phones.txt beside it numbers these differently: {shortened(differing)}"
    elif len(model.sizes) != wanted.pdfs:
        cause = f"it has {len(model.sizes)} pdfs, not {wanted.pdfs}"
    elif states != wanted.states_sha256:
        cause = "it was trained on another tree"
    elif model.means.shape[1] != wanted.dimension:
        cause = f"its dimension is {model.means.shape[1]}, not {wanted.dimension}"
    elif (
        path
        and path.with_name("cmvn_opts").exists()
        and (FeatureSpace(path.parent).fingerprint() != wanted.features_sha256)
    ):
        cause = "the final.mat or the CMVN, splice or delta options beside it give another feature space"
    else:
        return model
    raise StatetieError(f"{describe(name)} is not the {side} model of {folder / MAPPING}: {cause}")
