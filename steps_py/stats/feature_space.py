"""How a model or alignment directory says that its features are made."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from steps_py.core.errors import StatetieError
from steps_py.core.files import read_count, read_text
from steps_py.kaldi.matrices import read_matrix_file
from steps_py.kaldi.options import Default, parse_options

FEATURE_FILES = ("cmvn_opts", "delta_opts", "splice_opts", "final.mat", "frame_subsampling_factor")
_MOST_FRAMES_OF_CONTEXT = 100
_DEFAULTS: dict[str, dict[str, Default]] = {
    "cmvn_opts": {"norm-means": True, "norm-vars": False, "skip-dims": "", "reverse": False},
    "splice_opts": {"left-context": 4, "right-context": 4},
    "delta_opts": {"delta-order": 2, "delta-window": 2, "truncate": 0},
}


class FeatureSpace:
    """CMVN, then deltas or else splicing and `matrix`. `options` holds those that apply, by file."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.matrix = (
            read_matrix_file(directory / "final.mat") if (directory / "final.mat").exists() else None
        )
        files = "cmvn_opts", "delta_opts" if self.matrix is None else "splice_opts"
        self.options = {name: _read_options(directory / name) for name in files}
        factor_file = directory / "frame_subsampling_factor"
        self.subsampling = read_count(factor_file, _MOST_FRAMES_OF_CONTEXT) if factor_file.exists() else 1

    def differences(self, other: "FeatureSpace") -> list[str]:
        if self.matrix is None or other.matrix is None:
            found = ["only one has a final.mat"] * (self.matrix is not other.matrix)
        else:  # a text copy is rounded
            alike = self.matrix.shape == other.matrix.shape and np.allclose(
                self.matrix, other.matrix, 1e-5, 0
            )
            found = ["their final.mat differ"] * (not alike)
        for file, options in self.options.items():
            for name, theirs in other.options.get(file, {}).items():
                if options[name] != theirs:
                    found.append(f"{file} has --{name}={options[name]} against {theirs}".lower())
        return found

    def fingerprint(self) -> str:
        matrix = b"" if self.matrix is None else self.matrix.astype("<f4").tobytes()
        words = [f"{name}={value}" for options in self.options.values() for name, value in options.items()]
        return hashlib.sha256(" ".join(sorted(words)).encode() + matrix).hexdigest()


def _read_options(path: Path) -> dict[str, Any]:
    return parse_feature_options(read_text(path) if path.exists() else "", path.name, str(path))


def parse_feature_options(text: str, file_name: str, location: str) -> dict[str, Any]:
    """Return all options of the file `file_name`, such as cmvn_opts, with the values that `text` gives."""
    defaults = _DEFAULTS[file_name]
    given, rest = parse_options(text.split(), defaults, location)
    if rest:
        raise StatetieError(f"{location}: expected --option=value, found {rest[0]!r}")
    for name, default in defaults.items():
        if type(default) is int and not 0 <= given.get(name, 0) <= _MOST_FRAMES_OF_CONTEXT:
            raise StatetieError(f"{location}: --{name} must be from 0 to {_MOST_FRAMES_OF_CONTEXT}")
    return {name: given.get(name, default) for name, default in defaults.items()}
