"""Times the published skip-gram's training beside that of yjang43/Speech2Vec, on the same segments.

python speech2vec_training.py SEGMENTS PEER_CHECKOUT
Both have 50 units, a window of 3, batches of 256 words, Adam and teacher forcing. Ours reads its frames
from disk and scores held-out words while it is timed; the peer's batches are made beforehand.
"""

import runpy
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch

from steps_py.speech2vec.recurrent_route import RecurrentRoute
from steps_py.speech2vec.segments import Segments
from steps_py.speech2vec.settings import Speech2VecSettings

BATCH, WINDOW, OUR_BATCHES, PEER_BATCHES, ROUNDS = 256, 3, 30, 6, 3


def ours(segments: Segments) -> float:
    settings = Speech2VecSettings("skipgram", epochs=1, epoch_words=BATCH * OUR_BATCHES, device="cpu")
    route = RecurrentRoute(segments.dimension, settings)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        route.train(segments, Path(folder, "checkpoint"), lambda line: None)
        return settings.epoch_words / (time.perf_counter() - start)


def peer(segments: Segments, network: torch.nn.Module) -> float:
    def words(tokens: np.ndarray) -> list[torch.Tensor]:
        return list(torch.from_numpy(segments.frames(tokens)).split(segments.lengths[tokens].tolist()))

    offsets = [offset for offset in range(-WINDOW, WINDOW + 1) if offset]
    centres = np.random.default_rng(0).integers(WINDOW, len(segments) - WINDOW, (PEER_BATCHES, BATCH))
    batches = [(words(tokens), [words(tokens + offset) for offset in offsets]) for tokens in centres]
    optimiser, start = torch.optim.Adam(network.parameters()), time.perf_counter()
    for centre, neighbours in batches:
        optimiser.zero_grad()
        made, wanted = network(centre, neighbours, True), map(torch.nn.utils.rnn.pad_sequence, neighbours)
        sum(map(torch.nn.functional.mse_loss, made, wanted)).backward()
        optimiser.step()
    return centres.size / (time.perf_counter() - start)


def main(folder: str, checkout: str) -> None:
    segments = Segments(Path(folder))
    network = runpy.run_path(f"{checkout}/model.py")["Speech2Vec"](segments.dimension, 50, WINDOW)
    rounds = [(ours(segments), peer(segments, network)) for _ in range(ROUNDS)]
    own, theirs = map(median, zip(*rounds, strict=True))
    print(f"Words a second: {own:.0f} against {theirs:.0f}, which is {own / theirs:.1f} times as many")


if __name__ == "__main__":
    main(*sys.argv[1:])
