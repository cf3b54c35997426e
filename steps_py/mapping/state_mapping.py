"""The mapping between two models, and its text file."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Ints
from steps_py.core.errors import StatetieError
from steps_py.core.files import check_version, write_text
from steps_py.core.phones import PhoneNames, shortened
from steps_py.core.text import split_fields
from steps_py.kaldi.gmm import GmmModel
from steps_py.kaldi.streams import text_lines
from steps_py.mapping.classes import Hierarchy
from steps_py.mapping.settings import SIDES

FORMAT_VERSION = 1
_LINES = {
    "format_version": r"([0-9]{1,9})",
    "model": r"(input|output) ([0-9]{1,9}) ([0-9]{1,9}) (\w+) (\w+)",
    "phone": r"(input|output) ([0-9]{1,9}) (\S+)",
    "class": r"([0-9]{1,9}) ([0-9]{1,9})",
    **dict.fromkeys(SIDES, r"([0-9]{1,9}) ([0-9]{1,9}) ([0-9]{1,15})"),
}


class ModelIdentity(NamedTuple):
    """What a model keeps through further training and mixing up."""

    pdfs: int
    dimension: int
    states_sha256: str
    features_sha256: str
    names: PhoneNames


def states_fingerprint(model: GmmModel) -> str:
    return hashlib.sha256(model.transitions.states().astype("<i4").tobytes()).hexdigest()


@dataclass(frozen=True)
class StateMapping:
    """An output pdf has the class of its partner, so no output class lacks input pdfs."""

    models: Mapping[str, ModelIdentity]
    classes: Hierarchy
    """Of the input pdfs."""
    partner_of_pdf: Ints
    frames: Mapping[str, Ints]
    """By side, each pdf's occupancy in training."""

    def classes_of(self, side: str) -> Hierarchy:
        """The side is input, output, or global: one class of all input pdfs."""
        if side == "global":
            return Hierarchy([0], np.zeros_like(self.classes.node_of_pdf))
        if side == "input":
            return self.classes
        return self.classes._replace(node_of_pdf=self.classes.node_of_pdf[self.partner_of_pdf])


def write_mapping(
    path: Path, mapping: StateMapping, heading: str, notes: Mapping[str, Sequence[str]]
) -> None:
    """`notes` has a comment for each line of the kinds class, input and output."""
    lines = [f"# {heading}", f"format_version {FORMAT_VERSION}", ""]
    lines.append("# model SIDE PDFS DIMENSION HASH_OF_STATES HASH_OF_FEATURE_OPTIONS")
    lines += [" ".join(map(str, ["model", side, *mapping.models[side][:4]])) for side in SIDES]
    for kind, values, legend in (
        (
            "class",
            mapping.classes.parents,
            "CLASS PARENT. Short of data, a class takes an ancestor's transform",
        ),
        ("input", mapping.classes.node_of_pdf, "PDF CLASS FRAMES"),
        (
            "output",
            mapping.partner_of_pdf,
            "PDF INPUT_PDF FRAMES. It takes the transform of that pdf's class",
        ),
    ):
        lines += ["", f"# {kind} {legend}"]
        for number, value in enumerate(values):
            frames = f" {mapping.frames[kind][number]}" if kind in SIDES else ""
            lines.append(f"{kind} {number} {value}{frames}  # {notes[kind][number]}")
    lines += ["", "# phone SIDE ID NAME"]
    for side in SIDES:
        lines += [
            f"phone {side} {id_} {name}" for id_, name in mapping.models[side].names.real_phones().items()
        ]
    write_text(path, "\n".join(lines) + "\n")


def read_mapping(path: str | Path) -> StateMapping:
    """Read a mapping.txt, which a person may have edited."""
    rows: dict[str, list[tuple[str, tuple[str, ...]]]] = {kind: [] for kind in _LINES}
    for place, line in text_lines(Path(path)):
        kind, _, rest = " ".join(split_fields(line)).partition(" ")
        if kind.startswith("#"):
            continue
        match = re.fullmatch(_LINES[kind] + r"(?: ?#.*)?", rest, re.ASCII) if kind in _LINES else None
        if not match:
            raise StatetieError(f"{place}: not a line of a state mapping: {line[:60]!r}")
        if kind == "format_version":
            check_version(path, int(match[1]), FORMAT_VERSION)
        rows[kind].append((place, match.groups()))
    models = {}
    for _, (side, pdfs, dimension, states, features) in rows["model"]:
        names = PhoneNames({int(id_): name for _, (owner, id_, name) in rows["phone"] if owner == side})
        models[side] = ModelIdentity(int(pdfs), int(dimension), states, features, names)
    if not rows["format_version"] or len(models) < len(SIDES) or not rows["class"]:
        raise StatetieError(f"{path} lacks its format_version, model or class lines")

    def column(kind: str, count: int, target: str, targets: int | None) -> Ints:
        """Without `targets`, each value must come before its own line's number."""
        values: dict[int, int] = {}
        for place, words in rows[kind]:
            number, value = map(int, words[:2])
            if number in values or number >= count:
                raise StatetieError(f"{place}: {kind} {number} appears twice, or is not below {count}")
            if value >= (bound := targets or max(number, 1)):
                raise StatetieError(f"{place}: the {target} must be below {bound}, not {value}")
            values[number] = value
        if len(values) < count or not count:
            missing = [str(number) for number in range(min(count, len(values) + 1)) if number not in values]
            raise StatetieError(f"{path} has no line for {kind} {shortened(missing)}")
        return np.array([values[number] for number in range(count)])

    parents = column("class", len(rows["class"]), "parent", None).tolist()
    nodes = column("input", models["input"].pdfs, "class", len(parents))
    partners = column("output", models["output"].pdfs, "input pdf", len(nodes))
    frames = {
        side: np.array(sorted(tuple(map(int, words)) for _, words in rows[side]))[:, 2] for side in SIDES
    }
    return StateMapping(models, Hierarchy(parents, nodes), partners, frames)
