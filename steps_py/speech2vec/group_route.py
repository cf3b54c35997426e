"""The route that learns meaning: group tokens by sound, then run skip-gram over the groups."""

import copy
from pathlib import Path

import numpy as np
import torch

from steps_py.core.arrays import Floats, Ints, in_parts
from steps_py.core.errors import StatetieError
from steps_py.core.progress import progress
from steps_py.speech2vec.checkpoints import (
    Arrays,
    Figures,
    Report,
    new_network,
    set_weights,
    train_in_epochs,
    weights_of,
)
from steps_py.speech2vec.group_meanings import group_meanings
from steps_py.speech2vec.grouping import Groups, find_groups
from steps_py.speech2vec.segments import Segments
from steps_py.speech2vec.settings import Speech2VecSettings
from steps_py.speech2vec.sound import SIZE, SoundEncoder
from steps_py.speech2vec.sound_training import run_round

_AT_ONCE = 1 << 16


class GroupRoute:
    def __init__(self, features: int, settings: Speech2VecSettings) -> None:
        self._settings = settings
        self.encoder = new_network(lambda: SoundEncoder(features), settings.seed, settings.device)
        self._groups: Groups | None = None
        self._trained_on = ""
        self.group_of_token: Ints = np.zeros(0, int)
        self._vectors: Floats = np.zeros((0, settings.dimension), np.float32)

    def arrays(self) -> Arrays:
        assert self._groups
        return weights_of(self.encoder) | {
            "cells": self._groups.cells,
            "centres": self._groups.centres,
            "vectors": self._vectors,
            "segments": self._trained_on,
            "group_of_token": self.group_of_token.astype(np.int32),
        }

    def load(self, arrays: Arrays) -> None:
        set_weights(self.encoder, arrays)
        self._groups, self._vectors = Groups(arrays["cells"], arrays["centres"]), arrays["vectors"]
        self._trained_on, self.group_of_token = str(arrays["segments"]), arrays["group_of_token"]

    def train(self, segments: Segments, checkpoint: Path, report: Report) -> list[Figures]:
        settings, encoder = self._settings, self.encoder
        if segments.utterance[-1] == segments.utterance[0]:
            raise StatetieError(f"{segments.folder}: training needs two utterances")
        optimiser = torch.optim.AdamW(encoder.parameters())
        history = train_in_epochs(
            checkpoint,
            {"route": settings.route, "segments": segments.fingerprint, "seed": settings.seed},
            encoder,
            optimiser,
            settings.sound_rounds,
            lambda number: run_round(encoder, optimiser, segments, settings.seed, number),
            report,
        )
        sounds = np.empty((len(segments), SIZE), np.float16)
        with progress("Encoding", "words", len(segments)) as advance:
            for part in in_parts(np.arange(len(segments)), _AT_ONCE):
                sounds[part] = encoder.embed(segments, part)
                advance(len(part))
        self._groups, self.group_of_token = find_groups(sounds, settings.same_sound, settings.seed)
        del sounds
        report(f"{len(segments):,} tokens fall into {len(self._groups.centres):,} groups")
        self._trained_on = segments.fingerprint
        self._vectors = group_meanings(self.group_of_token, segments, settings)
        return history

    def train_shuffled(self, segments: Segments, order: Ints, checkpoint: Path) -> "GroupRoute":
        """Grouping never looks at the order, so only the meanings need be found again."""
        control = copy.copy(self)
        control._vectors = group_meanings(self.group_of_token[order], segments, self._settings)
        return control

    def vectors(self, segments: Segments, tokens: Ints) -> Floats:
        """A new token takes the group that sounds most like it."""
        assert self._groups
        if segments.fingerprint == self._trained_on:
            return self._vectors[self.group_of_token[tokens]]
        _, groups = self._groups.nearest(self.encoder.embed(segments, tokens))
        return np.where(groups[:, None] < 0, 0, self._vectors[groups])
