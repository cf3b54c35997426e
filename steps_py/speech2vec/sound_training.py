"""Teaches the sound encoder from pairs of tokens that it finds itself, round after round."""

import numpy as np
import torch
from torch import Tensor, nn

from steps_py.core.arrays import in_parts
from steps_py.speech2vec.checkpoints import Figures
from steps_py.speech2vec.segments import Segments
from steps_py.speech2vec.sound import POINTS, SoundEncoder, outlines, plain_embedding
from steps_py.speech2vec.sound_pairs import find_pairs

_PAIRS_PER_STEP, _MOST_STEPS, _PASSES = 256, 600, 12
_TEMPERATURE = 0.07
_RATE = 0.002


def _disturbed(outline: Tensor, generator: torch.Generator) -> Tensor:
    """At an uneven pace, with less certain edges, in another channel, and with noise."""

    def normal(*shape: int) -> Tensor:
        return torch.randn(len(outline), *shape, generator=generator).to(outline.device)

    times = torch.linspace(0, 1, POINTS, device=outline.device)
    shapes = torch.stack(
        [0.5 * (1 - times), 0.5 * times, (times * torch.pi).sin(), 0.4 * (times * 2 * torch.pi).sin()]
    )
    places = (times * (POINTS - 1) + 0.8 * normal(4) @ shapes).clamp(0, POINTS - 1)
    weights = (1 - (places[..., None] - times * (POINTS - 1)).abs()).clamp(min=0)
    return weights @ outline + 0.2 * normal(1, outline.shape[2]) + 0.15 * normal(*outline.shape[1:])


def run_round(
    encoder: SoundEncoder, optimiser: torch.optim.Optimizer, segments: Segments, seed: int, number: int
) -> Figures:
    """Find pairs, then draw each together and away from its rival and the rest of its batch."""
    rng, device = np.random.default_rng([seed, number]), encoder.near.weight.device
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    pairs = find_pairs(encoder.embed if number else plain_embedding, segments, rng)
    heard = torch.cat([outlines(segments, part) for part in in_parts(pairs.ravel(), 2048)]).to(device)
    heard = heard.reshape(len(pairs), 3, POINTS, -1)
    size = min(len(pairs), _PAIRS_PER_STEP)
    steps, total = min(_MOST_STEPS, _PASSES * len(pairs) // size), torch.zeros((), device=device)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = _RATE * min(1, 2 * (1 - step / steps))
        chosen = heard[rng.choice(len(pairs), size, replace=False)].transpose(0, 1).flatten(0, 1)
        sounds = encoder(_disturbed(chosen, generator))
        scores = (sounds[: 2 * size] @ sounds.T / _TEMPERATURE).fill_diagonal_(-torch.inf)
        loss = nn.functional.cross_entropy(scores, torch.arange(2 * size, device=device).roll(size))
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        total += loss.detach()
    return {"pairs": len(pairs), "loss": float(total) / steps}
