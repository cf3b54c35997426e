"""Keeps a network's training on disk, so that it can go on after any epoch."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch

from steps_py.core.errors import StatetieError
from steps_py.core.files import check_version, reading_archive, whole_file

FORMAT_VERSION = 1
Arrays = dict[str, Any]
Figures = dict[str, float]
Network = TypeVar("Network", bound=torch.nn.Module)
Report = Callable[[str], object]


def new_network(make: Callable[[], Network], seed: int, device: str) -> Network:
    """With the seed's weights, on the device of that name. PyTorch's own generator is left as it was."""
    if device == "cuda" and not torch.cuda.is_available():
        raise StatetieError("the settings say device: cuda, but PyTorch finds no GPU")
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return make().to("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")


def weights_of(network: torch.nn.Module) -> Arrays:
    return {f"network.{name}": weights.cpu().numpy() for name, weights in network.state_dict().items()}


def set_weights(network: torch.nn.Module, arrays: Arrays) -> None:
    network.load_state_dict({name: torch.tensor(arrays[f"network.{name}"]) for name in network.state_dict()})


def train_in_epochs(
    path: Path,
    made_from: Mapping[str, Any],
    network: torch.nn.Module,
    optimiser: torch.optim.Optimizer,
    epochs: int,
    run_epoch: Callable[[int], Figures],
    report: Report,
) -> list[Figures]:
    """`run_epoch` must draw its random numbers from its own number, so that going on changes nothing."""
    history: list[Figures] = []
    if path.exists():
        with reading_archive(path, "remove it, and train again") as stream:
            saved = torch.load(stream, map_location="cpu", weights_only=True)
            check_version(path, saved["format_version"], FORMAT_VERSION)
            if changed := [key for key in made_from if saved["made_from"].get(key) != made_from[key]]:
                raise StatetieError(
                    f"{path} was trained with other {', '.join(changed)}; name another folder"
                )
            network.load_state_dict(saved["network"])
            optimiser.load_state_dict(saved["optimiser"])
            history = list(saved["history"])
        if len(history) > epochs:
            raise StatetieError(f"{path} has had {len(history)} epochs, not {epochs}; name another folder")
        report(f"Going on from {path}, after epoch {len(history)}")
    for epoch in range(len(history), epochs):
        history.append(figures := run_epoch(epoch))
        if not all(weights.isfinite().all() for weights in network.parameters()):
            raise StatetieError(f"training diverged in epoch {epoch + 1}; lower learning_rate")
        report(f"Epoch {epoch + 1} of {epochs}: " + ", ".join(f"{k} {v:,.6g}" for k, v in figures.items()))
        state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "history": history}
        with whole_file(path) as stream:
            torch.save({"format_version": FORMAT_VERSION, "made_from": dict(made_from), **state}, stream)
    return history
