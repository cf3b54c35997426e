"""Carries a speaker's class transforms from the input model to the output model."""

from collections.abc import Mapping

import numpy as np

from steps_py.core.arrays import Floats, sum_rows
from steps_py.core.errors import StatetieError
from steps_py.kaldi.regression import ClassTransforms
from steps_py.mapping.settings import SIDES
from steps_py.mapping.state_mapping import StateMapping
from steps_py.tree.likelihood import gaussians

_LEAST_FRAMES = 1e-3  # so that a class of unseen pdfs has a mean


class Carrier:
    """Given each side's pdf `moments`, it also makes up for the difference between the average voices."""

    def __init__(self, mapping: StateMapping, moments: Mapping[str, Floats] | None) -> None:
        nodes = {side: mapping.classes_of(side).node_of_pdf for side in SIDES}
        self._inputs, outputs = (np.unique(nodes[side]) for side in SIDES)
        self._sources = self._inputs.searchsorted(outputs)
        frames = np.bincount(nodes["input"], np.maximum(mapping.frames["input"], _LEAST_FRAMES))
        self._class_frames = frames[self._inputs]
        self._dimension = mapping.models["input"].dimension
        self._bridges: tuple[Floats, Floats] | None = None
        if moments:
            # For each output class and then for all together, the map from the input voice to the output's.
            voices = []
            for side in SIDES:
                weighted = moments[side] * np.maximum(mapping.frames[side], _LEAST_FRAMES)[:, None]
                sums = sum_rows(len(mapping.classes.parents), nodes[side], weighted)
                voices.append(gaussians(np.vstack([sums[outputs], sums.sum(axis=0)])))
            (mean_in, variance_in), (mean_out, variance_out) = voices
            scales = np.sqrt(variance_out / variance_in)
            self._bridges = scales, mean_out - scales * mean_in

    def carry(
        self, transforms: ClassTransforms, overall: ClassTransforms | None, class_weight: float
    ) -> ClassTransforms:
        """Each class keeps `class_weight` of its own; the rest is `overall`, or the classes' mean."""
        kind = transforms.kind
        own = self._by_class(transforms, len(self._inputs), "input.regtree")
        matrices = np.array(
            [self._bridged(own[source], kind, row) for row, source in enumerate(self._sources)]
        )
        if overall:
            if overall.kind != kind:
                raise StatetieError("the global and the class transforms are not both fMLLR, or both MLLR")
            (shared,) = self._by_class(overall, 1, "global.regtree")
        else:
            shared = np.average(own, axis=0, weights=self._class_frames)
        matrices = class_weight * matrices + (1 - class_weight) * self._bridged(shared, kind, -1)
        distinct, choices = np.unique(matrices, axis=0, return_inverse=True)
        return ClassTransforms(kind, list(distinct), choices.ravel().tolist())

    def _by_class(self, transforms: ClassTransforms, classes: int, regtree: str) -> list[Floats]:
        _, matrices, choices = transforms
        if (len(choices), len(matrices[0])) != (classes, self._dimension):
            raise StatetieError(
                f"these transforms are for {len(choices)} classes of dimension {len(matrices[0])}, not "
                f"{classes} of dimension {self._dimension}; estimate them with the mapping's {regtree}"
            )
        # A class without a transform (-1) crashes Kaldi's decoder, so it takes the identity.
        matrices = [*matrices, np.eye(self._dimension, self._dimension + 1)]
        return [matrices[choice] for choice in choices]

    def _bridged(self, matrix: Floats, kind: str, row: int) -> Floats:
        if not self._bridges:
            return matrix
        scale, offset = (part[row] for part in self._bridges)
        bridge = np.diag(np.append(scale, 1))
        bridge[:-1, -1] = offset
        if kind == "MLLRXFORM":  # it acts on the output voice's means, which go back to the input's first
            return matrix @ np.linalg.inv(bridge)
        return bridge[:-1] @ np.vstack([matrix, bridge[-1]])
