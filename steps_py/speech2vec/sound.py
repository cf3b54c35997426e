"""An encoder under which the same word lies close together, whoever says it. It sees no labels."""

import numpy as np
import torch
from torch import Tensor, nn

from steps_py.core.arrays import Floats, Ints, in_parts
from steps_py.speech2vec.segments import Segments

POINTS, SIZE = 20, 64
_CHANNELS, _HIDDEN = 96, 256
_AT_ONCE = 2048


def outlines(segments: Segments, tokens: Ints) -> Tensor:
    """Each token as the means of `POINTS` equal stretches, with its duration as one more feature."""
    lengths = segments.lengths[tokens]
    frames = torch.from_numpy(segments.frames(tokens))
    sums = nn.functional.pad(frames.T.cumsum(1).T, (0, 0, 1, 0)).contiguous()
    edges = (np.cumsum(lengths) - lengths)[:, None] + lengths[:, None] * (np.arange(POINTS + 1) / POINTS)
    whole = np.minimum(edges.astype(int), len(frames) - 1)
    rows, part = torch.from_numpy(whole.ravel()), torch.from_numpy((edges - whole).reshape(-1, 1)).float()
    areas = torch.addcmul(sums.index_select(0, rows), frames.index_select(0, rows), part)
    frames_each = torch.from_numpy(lengths).float()[:, None, None]
    means = areas.reshape(len(tokens), POINTS + 1, -1).diff(dim=1) * (POINTS / frames_each)
    return torch.cat([means, (2 * (frames_each / 35).log()).expand(-1, POINTS, 1)], 2)


def plain_embedding(segments: Segments, tokens: Ints) -> Floats:
    """What the first round goes by: the outline's coarse shape, less most of what is steady in it."""
    parts = (outlines(segments, part) for part in in_parts(tokens, _AT_ONCE))
    coarse = torch.cat([(outline[:, ::2] + outline[:, 1::2]) / 2 for outline in parts])
    coarse[..., :-1] -= 0.5 * coarse[..., :-1].mean(1, keepdim=True)
    return nn.functional.normalize(coarse.flatten(1)).numpy()


class SoundEncoder(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.near = nn.Linear(3 * (features + 1), _CHANNELS)
        self.wider = nn.Linear(4 * _CHANNELS, _CHANNELS)
        self.whole = nn.Sequential(
            nn.Linear((POINTS // 2 - 1) * _CHANNELS, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, SIZE)
        )

    def forward(self, outline: Tensor) -> Tensor:
        # Two convolutions over time, written as products of windows.
        hidden = self.near(_windows(nn.functional.pad(outline, (0, 0, 1, 1)), 3, 1)).relu_()
        hidden = self.wider(_windows(hidden, 4, 2)).relu_()
        return nn.functional.normalize(self.whole(hidden.flatten(1)))

    @torch.no_grad()
    def embed(self, segments: Segments, tokens: Ints) -> Floats:
        device = self.near.weight.device
        parts = (self(outlines(segments, part).to(device)).cpu() for part in in_parts(tokens, _AT_ONCE))
        return np.concatenate([part.numpy() for part in parts])


def _windows(rows: Tensor, size: int, step: int) -> Tensor:
    count = (rows.shape[1] - size) // step + 1
    return torch.cat([rows[:, first::step][:, :count] for first in range(size)], 2)
