"""Scores held-out speech under a model and each speaker's class transforms. Silence is left out."""

import re
from pathlib import Path

import numpy as np

from steps_py import api

DECIBELS = 10 / np.log(10) * np.sqrt(2)
CEPSTRA = slice(1, 13)


def class_of_gaussian(regtree: Path, sizes: np.ndarray) -> np.ndarray:
    """From a binary regression tree, ours or Kaldi's."""
    content, starts = regtree.read_bytes(), np.cumsum(sizes) - sizes
    classes = np.empty(sizes.sum(), int)
    for match in re.finditer(b"<CLASS> ", content):
        number, count = np.frombuffer(content, "i1,<i4", 2, match.end())["f1"]
        pairs = np.frombuffer(content, "i1,<i4", 2 * count, match.end() + 10)["f1"].reshape(-1, 2)
        classes[starts[pairs[:, 0]] + pairs[:, 1]] = number
    return classes


class HeldOut:
    """The alignments stay those of the unadapted model, for every system."""

    def __init__(
        self, model: api.GmmModel, features: str, alignments: str, data: Path, silence: list[int]
    ) -> None:
        self.model = model
        speaker_of = dict(map(str.split, (data / "utt2spk").read_text().splitlines()))
        aligned = dict(api.read_table(alignments, api.read_alignment))
        parts: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
        for key, frames in api.read_table(features, api.read_matrix):
            if key in aligned:
                speech = ~np.isin(model.transitions.phone[aligned[key]], silence)
                parts.setdefault(speaker_of[key], []).append(
                    (frames[speech], model.transitions.pdf[aligned[key]][speech])
                )
        self.speakers = {
            name: [np.concatenate(each) for each in zip(*part, strict=True)] for name, part in parts.items()
        }

    def score(self, regtree: Path | None = None, transforms: Path | None = None) -> dict[str, float]:
        """Log-likelihood per frame, with the Jacobian, and the distortion of the adapted means in dB."""
        model, dimension = self.model, self.model.means.shape[1]
        starts = np.cumsum(model.sizes) - model.sizes
        classes = class_of_gaussian(regtree, model.sizes) if regtree else np.zeros(model.sizes.sum(), int)
        sets = dict(api.read_table(transforms, api.read_class_transforms)) if transforms else {}
        identity = api.ClassTransforms("", [np.eye(dimension, dimension + 1)], [0])
        likelihoods, distortions = [], []
        for speaker, (frames, pdfs) in self.speakers.items():
            _, matrices, choices = sets[speaker] if transforms else identity
            sizes = model.sizes[pdfs]
            firsts, frame = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(pdfs)), sizes)
            gaussian = (starts[pdfs] - firsts)[frame] + np.arange(len(frame))
            choice = np.array(choices)[classes]
            densities, means = np.empty(len(frame)), np.empty_like(model.means)
            for number, matrix in enumerate(matrices):
                scale, offset = matrix[:, :-1].astype(float), matrix[:, -1]
                means[choice == number] = np.linalg.solve(scale, (model.means[choice == number] - offset).T).T
                rows = choice[gaussian] == number
                mine = gaussian[rows]
                distances = (
                    frames[frame[rows]] @ scale.T + offset - model.means[mine]
                ) ** 2 / model.variances[mine]
                densities[rows] = np.linalg.slogdet(scale)[1] - distances.sum(axis=1) / 2
            densities += (np.log(model.weights) - np.log(2 * np.pi * model.variances).sum(axis=1) / 2)[
                gaussian
            ]
            likelihoods.append(np.logaddexp.reduceat(densities, firsts))
            expected = np.add.reduceat(means * model.weights[:, None], starts)[pdfs]
            distortions.append(DECIBELS * np.linalg.norm((frames - expected)[:, CEPSTRA], axis=1))
        return {
            "likelihood": float(np.concatenate(likelihoods).mean()),
            "distortion": float(np.concatenate(distortions).mean()),
        }
