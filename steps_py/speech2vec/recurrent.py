"""The published network: an encoder of one word's frames, and a decoder of another's."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from steps_py.core.arrays import Ints, batches
from steps_py.speech2vec.segments import Segments
from steps_py.speech2vec.settings import CBOW, Speech2VecSettings

_FRAMES_PER_BUCKET = {"cpu": 6_000, "cuda": 60_000}


class Batch(NamedTuple):
    """The frames of some tokens. `neighbours` has a row for each of the `centres`, with -1 for none."""

    frames: Tensor
    lengths: Ints
    centres: Ints
    neighbours: Ints

    def buckets(self, members: Ints) -> Iterator[tuple[Ints, Tensor, Tensor]]:
        """Places in `members` of tokens of like length, their frame numbers by time, and their lengths."""
        starts, device = np.cumsum(self.lengths) - self.lengths, self.frames.device
        order = np.argsort(self.lengths[members], kind="stable")
        sorted_lengths = self.lengths[members[order]]
        for first, last in batches(sorted_lengths, _FRAMES_PER_BUCKET[device.type]):
            lengths = sorted_lengths[first:last]
            steps = np.minimum(np.arange(lengths[-1])[:, None], lengths - 1)
            rows = starts[members[order[first:last]]] + steps
            yield (
                order[first:last],
                torch.as_tensor(rows, device=device),
                torch.as_tensor(lengths, device=device),
            )


def batch_of(segments: Segments, centres: Ints, reach: int, device: torch.device) -> Batch:
    """Each token is read and encoded once, however many of the centres it is near."""
    offsets = np.array([offset for offset in range(-reach, reach + 1) if offset], int)
    near = centres[:, None] + offsets
    real = segments.utterance.take(near, mode="clip") == segments.utterance[centres, None]
    real &= (near >= 0) & (near < len(segments))
    tokens = np.unique(np.concatenate([centres, near[real]]))
    frames = torch.as_tensor(segments.frames(tokens), device=device)
    neighbours = np.where(real, tokens.searchsorted(near), -1)
    return Batch(frames, segments.lengths[tokens], tokens.searchsorted(centres), neighbours)


class Recurrent(nn.Module):
    def __init__(self, features: int, settings: Speech2VecSettings) -> None:
        super().__init__()
        size, self._settings = settings.dimension, settings
        # Two LSTMs rather than a bidirectional one, which would read padding or need slow packed input.
        self.forwards, self.backwards = nn.LSTM(features, size), nn.LSTM(features, size)
        self.join = nn.Linear(2 * size, size)
        self.decoder = nn.LSTM(size + features * settings.teacher_forcing, size)
        self.head = nn.Linear(size * (1 + settings.attention), features)

    def _encode(self, batch: Batch, members: Ints, keep_frames: bool) -> tuple[Tensor, Tensor | None]:
        """A state for each token of the batch, then zeros; and perhaps one for each of its frames."""
        states = batch.frames.new_zeros(len(batch.lengths) + 1, self.join.out_features)
        by_frame = batch.frames.new_zeros(len(batch.frames), states.shape[1]) if keep_frames else None
        for places, rows, lengths in batch.buckets(members):
            columns = torch.arange(len(lengths), device=rows.device)
            ahead, _ = self.forwards(batch.frames[rows])
            behind, _ = self.backwards(batch.frames[rows[0] + rows[-1] - rows])
            ends = torch.cat([ahead[lengths - 1, columns], behind[lengths - 1, columns]], 1)
            states[members[places]] = self.join(ends)
            if by_frame is not None:
                real = torch.arange(len(rows), device=rows.device)[:, None] < lengths
                by_frame[rows[real]] = self.join(
                    torch.cat([ahead, behind[rows[-1] - rows, columns]], 2)[real]
                )
        return states, by_frame

    def _sources(self, batch: Batch) -> Ints:
        """The tokens (columns) whose states add up to each centre's embedding."""
        return batch.neighbours if self._settings.route == CBOW else batch.centres[:, None]

    def embed(self, batch: Batch) -> Tensor:
        sources = self._sources(batch)
        return self._encode(batch, np.unique(sources[sources >= 0]), False)[0][sources].sum(1)

    def forward(self, batch: Batch) -> tuple[Tensor, int]:
        """The squared error summed over all target frames, and their number."""
        sources = self._sources(batch)
        if self._settings.route == CBOW:
            (owners,) = np.nonzero((sources >= 0).any(axis=1))
            targets = batch.centres[owners]
        else:
            owners, sides = np.nonzero(batch.neighbours >= 0)
            targets = batch.neighbours[owners, sides]
        states, by_frame = self._encode(batch, np.unique(sources[sources >= 0]), self._settings.attention)
        embeddings, error = states[sources].sum(1), states.new_zeros(())
        for places, rows, lengths in batch.buckets(targets):
            wanted, state = batch.frames[rows], embeddings[owners[places]]
            inputs = state.expand(len(rows), -1, -1)
            if self._settings.teacher_forcing:
                inputs = torch.cat([inputs, nn.functional.pad(wanted[:-1], (0, 0, 0, 0, 1, 0))], 2)
            outputs, _ = self.decoder(inputs, (state[None], torch.zeros_like(state)[None]))
            if by_frame is not None:
                outputs = torch.cat(
                    [outputs, _attended(outputs, by_frame, batch, sources[owners[places]])], 2
                )
            real = torch.arange(len(rows), device=rows.device)[:, None] < lengths
            error = error + ((self.head(outputs) - wanted).square().sum(2) * real).sum()
        return error, int(batch.lengths[targets].sum())


def _attended(queries: Tensor, by_frame: Tensor, batch: Batch, sources: Ints) -> Tensor:
    """For each decoder step, a weighted mean of the states of its sources' frames."""
    starts, lengths = np.cumsum(batch.lengths) - batch.lengths, np.append(batch.lengths, 0)[sources]
    steps = np.arange(lengths.max())
    real = (steps < lengths[..., None]).reshape(len(sources), 1, -1)
    keys = by_frame[(starts[sources][..., None] + steps).reshape(len(sources), -1) * real[:, 0]]
    mask = torch.as_tensor(real, device=keys.device)
    return nn.functional.scaled_dot_product_attention(queries.transpose(0, 1), keys, keys, mask).transpose(
        0, 1
    )
