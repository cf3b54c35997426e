"""Labels the frames of an utterance with their pdf class and phone window."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Bools, Floats, Ints, runs
from steps_py.core.errors import StatetieError
from steps_py.core.statistics import ABSENT
from steps_py.kaldi.alignments import Posterior
from steps_py.kaldi.transitions import TransitionModel
from steps_py.stats.usage import Unusable

_NEARBY = (0, -1, 1, -2, 2)  # how many phones a posterior may lag or lead the alignment
_FRAMES_PER_LOT = 1 << 15


class Labels(NamedTuple):
    """Runs of frames with one context. Soft labels say which frame each entry is, and its weight."""

    contexts: Ints
    lengths: Ints
    frames: Ints | None = None
    weights: Floats | None = None


class Labeller:
    def __init__(
        self,
        model: TransitionModel,
        width: int,
        centre: int,
        context_independent: Collection[int] = (),
        phone_map: Mapping[int, int] | None = None,
    ) -> None:
        self.width = width
        self._model = model
        self._centre = centre
        self._phone = model.phone
        if phone_map is not None:
            self._phone = np.array([phone_map.get(phone, ABSENT) for phone in model.phone.tolist()], np.int32)
        self._map_has_gaps = ABSENT in self._phone
        self._alone = np.isin(self._phone, list(context_independent))

    def hard(self, alignments: Sequence[Ints]) -> list[Labels]:
        """A fault in any of them is raised."""
        edges = np.cumsum([0, *map(len, alignments)])
        joined = np.concatenate(alignments, dtype=int)  # or each lookup would convert it
        phones, starts, lengths = self._joined_phones(joined, edges)
        # Gaps keep each utterance out of its neighbours' windows.
        places = np.arange(len(phones)) + self.width * edges[1:].searchsorted(starts, "right")
        spaced = np.zeros(places[-1] + 1, np.int32)
        spaced[places] = phones
        contexts, lengths = self._label(joined, np.repeat(places, lengths), spaced)
        cuts = lengths.cumsum().searchsorted(edges, "right").tolist()
        return [Labels(contexts[start:end], lengths[start:end]) for start, end in pairwise(cuts)]

    def soft(self, alignment: Ints, posterior: Posterior) -> Labels:
        """A transition id does not say which neighbours its phone has, so the alignment does.

        An entry takes those of the nearest aligned instance of its phone. If none is near, it
        stands in for the phone aligned at its frame.
        """
        phones, starts, lengths = self.phones(alignment)
        kept = posterior.weight > 0
        if not kept.any():
            raise Unusable("posterior without weight")
        frames, transitions = posterior.frame[kept], posterior.transition[kept]
        self._check_ids(transitions)
        aligned = np.repeat(np.arange(len(starts)), lengths)[frames]
        nearby = np.clip(aligned + np.array(_NEARBY)[:, None], 0, len(starts) - 1)
        distance = np.maximum(starts[nearby] - frames, frames - (starts + lengths - 1)[nearby])
        nearest = np.where(phones[nearby] == self._phone[transitions], distance, np.inf).argmin(axis=0)
        place = nearby[nearest, np.arange(len(frames))]
        return Labels(*self._label(transitions, place, phones), frames, posterior.weight[kept])

    def _label(self, transitions: Ints, place: Ints, phones: Ints) -> tuple[Ints, Ints]:
        """Contexts and run lengths, where `place` indexes `phones`."""
        classes, own = self._model.pdf_class.take(transitions), self._phone.take(transitions)
        firsts, lengths = runs(
            (place[1:] != place[:-1]) | (classes[1:] != classes[:-1]) | (own[1:] != own[:-1])
        )
        padded = np.zeros(len(phones) + self.width, np.int32)
        padded[self._centre : self._centre + len(phones)] = phones
        contexts = np.empty((len(firsts), 1 + self.width), np.int32)
        place, alone = place.take(firsts), self._alone.take(transitions.take(firsts))
        for position in range(self.width):
            contexts[:, 1 + position] = np.where(alone, ABSENT, padded[position:].take(place))
        contexts[:, 0], contexts[:, 1 + self._centre] = classes[firsts], own[firsts]
        return contexts, lengths

    def _check_ids(self, transitions: Ints) -> None:
        for extreme in (transitions.min(), transitions.max()):
            if not 0 < extreme < len(self._phone):
                raise StatetieError(
                    f"transition id {extreme} is not among the model's {len(self._phone) - 1}; "
                    "was it aligned with another model?"
                )
        if self._map_has_gaps and (mapped := self._phone[transitions]).min() == ABSENT:
            raise StatetieError(
                f"the phone map lacks phone {self._model.phone[transitions[mapped.argmin()]]}"
            )

    def phones(self, alignment: Ints) -> tuple[Ints, Ints, Ints]:
        """Each phone in turn, its first frame and its length."""
        return self._joined_phones(alignment, np.array([0, len(alignment)]))

    def _joined_phones(self, joined: Ints, edges: Ints) -> tuple[Ints, Ints, Ints]:
        """The same of alignments that were joined; each lies between two of the `edges`."""
        if not np.diff(edges).all():
            raise Unusable("no frames")
        self._check_ids(joined)
        model = self._model
        loops = model.is_loop.take(joined)
        trailing = loops & _is_reordered(model.transition_state.take(joined), loops, edges)
        trailing[edges[:-1]] = False
        arcs = np.flatnonzero(~trailing)
        final = model.is_final.take(joined.take(arcs))
        starts = arcs[np.append(True, final[:-1])]
        phones = model.phone.take(joined)
        changes_midway = phones[1:] != phones[:-1]
        changes_midway[starts[1:] - 1] = False
        unfinished = ~final[arcs.searchsorted(edges[1:]) - 1]
        if unfinished.any() or changes_midway.any() or not model.may_start_phone[joined[starts]].all():
            raise Unusable("alignment that does not follow the model's HMMs")
        return self._phone[joined[starts]], starts, np.diff(starts, append=len(joined))


def _is_reordered(states: Ints, loops: Bools, edges: Ints) -> Bools:
    """For each frame, whether its utterance has self-loops after the arc that leaves their state."""
    firsts, lasts = edges[:-1], edges[1:] - 1
    telling = np.flatnonzero(np.append((states[1:] != states[:-1]) & (loops[1:] | loops[:-1]), True))
    telling = telling[telling.searchsorted(firsts)]
    return np.where(telling < lasts, loops[telling], loops[lasts] & ~loops[firsts]).repeat(np.diff(edges))


class HardLabels:
    """Those of a table of alignments. Labelling a lot at once is several times as fast as one by one."""

    def __init__(self, labeller: Labeller, alignments: Mapping[str, Ints]) -> None:
        self._labeller, self._alignments = labeller, alignments
        ends = accumulate(map(len, alignments.values()))
        self._lot_of = {name: end // _FRAMES_PER_LOT for name, end in zip(alignments, ends, strict=True)}
        self._waiting: dict[int, list[str]] = {}
        for name, lot in self._lot_of.items():
            self._waiting.setdefault(lot, []).append(name)
        self._ready: dict[str, Labels] = {}

    def __getitem__(self, name: str) -> Labels:
        if names := self._waiting.pop(self._lot_of[name], None):
            with suppress(Unusable, StatetieError):  # then each goes alone, so that the fault has a name
                self._ready.update(zip(names, self._label(names), strict=True))
        return self._ready.pop(name, None) or self._label([name])[0]

    def _label(self, names: list[str]) -> list[Labels]:
        return self._labeller.hard([self._alignments[name] for name in names])
