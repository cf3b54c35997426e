"""A model's folder, whichever route made it, and the vectors of words under a model."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np

from steps_py.core.arrays import Bools, Floats, Ints, add_rows, in_parts, sorted_stably
from steps_py.core.errors import StatetieError
from steps_py.core.files import check_version, reading_archive, reading_json, whole_file, write_text
from steps_py.core.progress import progress
from steps_py.speech2vec.checkpoints import Figures, Report
from steps_py.speech2vec.group_route import GroupRoute
from steps_py.speech2vec.recurrent_route import RecurrentRoute
from steps_py.speech2vec.segments import Segments
from steps_py.speech2vec.settings import GROUPS, Speech2VecSettings

FORMAT_VERSION = 1
DESCRIPTION, ARRAYS = "model.json", "model.npz"
_AT_ONCE = 1 << 16

Route = GroupRoute | RecurrentRoute
TokenVectors = Callable[[Segments, Ints], Floats]


def untrained(features: int, settings: Speech2VecSettings) -> Route:
    return (GroupRoute if settings.route == GROUPS else RecurrentRoute)(features, settings)


def train_model(
    segments: Segments, checkpoint: Path, folder: Path, settings: Speech2VecSettings, report: Report
) -> list[Figures]:
    route = untrained(segments.dimension, settings)
    history = route.train(segments, checkpoint, report)
    with whole_file(folder / ARRAYS) as stream:
        np.savez(stream, **route.arrays())
    content = {
        "format_version": FORMAT_VERSION,
        "settings": asdict(settings),
        "features": segments.dimension,
        "segments": segments.fingerprint,
        "epochs": history,
    }
    write_text(folder / DESCRIPTION, json.dumps(content, indent=1) + "\n")
    return history


class Model:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with reading_json(folder / DESCRIPTION, "train again") as content:
            check_version(folder / DESCRIPTION, content["format_version"], FORMAT_VERSION)
            self.settings = Speech2VecSettings(**content["settings"])
            self._features, self.trained_on = int(content["features"]), str(content["segments"])
        self.route = untrained(self._features, self.settings)
        with (
            reading_archive(folder / ARRAYS, "train again") as stream,
            np.lib.npyio.NpzFile(stream) as arrays,
        ):
            self.route.load(dict(arrays))

    def check_fits(self, segments: Segments) -> None:
        if segments.dimension != self._features:
            raise StatetieError(
                f"{segments.folder} has features of dimension {segments.dimension}, but {self.folder} was "
                f"trained on {self._features}"
            )


def word_means(vectors: TokenVectors, segments: Segments, wanted: Bools, most: int | None) -> Floats:
    """For each `wanted` word, the mean over its tokens, or over `most` that are spread evenly among them."""
    tokens = np.flatnonzero(wanted[segments.labels])
    if most:
        labels, order = sorted_stably(segments.labels[tokens])
        counts = np.bincount(labels := labels.astype(int))
        ranks, totals = np.arange(len(labels)) - (np.cumsum(counts) - counts)[labels], counts[labels]
        tokens = np.sort(tokens[order[ranks * most % totals < most]])
    rows, sums = (np.cumsum(wanted) - 1)[segments.labels[tokens]], None
    with progress("Embedding", "words", len(tokens)) as advance:
        for part in in_parts(np.arange(len(tokens)), _AT_ONCE):
            found = vectors(segments, tokens[part])
            sums = np.zeros((int(wanted.sum()), found.shape[1])) if sums is None else sums
            add_rows(sums, rows[part], found)
            advance(len(part))
    assert sums is not None
    return (sums / np.bincount(rows)[:, None]).astype(np.float32)
