"""Trains the published network, as skip-gram or CBOW, and embeds tokens with it."""

from pathlib import Path

import numpy as np
import torch

from steps_py.core.arrays import Floats, Ints, in_parts, spans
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
from steps_py.speech2vec.recurrent import Recurrent, batch_of
from steps_py.speech2vec.segments import Segments
from steps_py.speech2vec.settings import CBOW, Speech2VecSettings

_KEYS = ("route", "dimension", "reach", "seed", "attention", "teacher_forcing")
_KEYS_OF_TRAINING = ("optimiser", "learning_rate", "batch_words", "epoch_words")
_RUN = 16  # consecutive words, which share their neighbours' frames and states
_HELD_OUT_ONE_IN, _MOST_HELD_OUT = 20, 3000
_EMBEDDED_AT_ONCE = 4096
_LARGEST_GRADIENT = 1000.0


class RecurrentRoute:
    def __init__(self, features: int, settings: Speech2VecSettings) -> None:
        self._settings = settings
        self._network = new_network(lambda: Recurrent(features, settings), settings.seed, settings.device)
        self._device = self._network.head.weight.device

    def arrays(self) -> Arrays:
        return weights_of(self._network)

    def load(self, arrays: Arrays) -> None:
        set_weights(self._network, arrays)

    def train(self, segments: Segments, checkpoint: Path, report: Report) -> list[Figures]:
        settings, (firsts, sizes) = self._settings, segments.utterances
        firsts, sizes = firsts[sizes > 1], sizes[sizes > 1]
        if len(sizes) < 2:
            raise StatetieError(f"{segments.folder}: training needs two utterances of several words")
        held = np.arange(len(sizes)) % _HELD_OUT_ONE_IN == 1
        held_out = _drawn_runs(firsts[held], sizes[held], _MOST_HELD_OUT, np.random.default_rng(0))
        kind = torch.optim.SGD if settings.optimiser == "sgd" else torch.optim.Adam
        network, optimiser = self._network, kind(self._network.parameters(), lr=settings.learning_rate)

        def run_epoch(epoch: int) -> Figures:
            figures = {} if epoch else {"held-out loss before": self._mean_error(segments, held_out)}
            rng = np.random.default_rng([settings.seed, epoch])
            centres = _drawn_runs(firsts[~held], sizes[~held], settings.epoch_words, rng)
            figures["loss"] = self._mean_error(segments, centres, optimiser)
            return figures | {"held-out loss": self._mean_error(segments, held_out)}

        made_from = {key: getattr(settings, key) for key in (*_KEYS, *_KEYS_OF_TRAINING)}
        made_from["segments"] = segments.fingerprint
        return train_in_epochs(checkpoint, made_from, network, optimiser, settings.epochs, run_epoch, report)

    def _mean_error(
        self, segments: Segments, centres: Ints, optimiser: torch.optim.Optimizer | None = None
    ) -> float:
        """Per frame and feature dimension. With an `optimiser`, the network learns as it goes."""
        total, frames = torch.zeros((), device=self._device), 0
        with torch.set_grad_enabled(bool(optimiser)), progress("Training", "words", len(centres)) as advance:
            for part in in_parts(centres, self._settings.batch_words):
                error, count = self._network(batch_of(segments, part, self._settings.reach, self._device))
                if optimiser:
                    optimiser.zero_grad()
                    (error / len(part)).backward()
                    torch.nn.utils.clip_grad_norm_(self._network.parameters(), _LARGEST_GRADIENT)
                    optimiser.step()
                total, frames = total + error.detach(), frames + count
                advance(len(part))
        return float(total) / frames / segments.dimension

    def train_shuffled(self, segments: Segments, order: Ints, checkpoint: Path) -> "RecurrentRoute":
        control = RecurrentRoute(segments.dimension, self._settings)
        control.train(segments.shuffled(order), checkpoint, lambda line: None)
        return control

    @torch.no_grad()
    def vectors(self, segments: Segments, tokens: Ints) -> Floats:
        reach = self._settings.reach if self._settings.route == CBOW else 0
        parts = (
            batch_of(segments, part, reach, self._device) for part in in_parts(tokens, _EMBEDDED_AT_ONCE)
        )
        return np.concatenate([self._network.embed(batch).cpu().numpy() for batch in parts])


def _drawn_runs(firsts: Ints, sizes: Ints, most: int, rng: np.random.Generator) -> Ints:
    """Runs of these utterances' tokens in random order, up to about `most` tokens."""
    counts = -(-sizes // _RUN)
    starts = np.repeat(firsts, counts) + _RUN * spans(np.zeros_like(counts), counts)
    lengths = np.minimum(np.repeat(firsts + sizes, counts) - starts, _RUN)
    order = rng.permutation(len(starts))
    order = order[: 1 + np.cumsum(lengths[order]).searchsorted(most)]
    return spans(starts[order], lengths[order])
