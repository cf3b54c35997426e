"""Which utterances went into the statistics, and why the others did not."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain

from steps_py.core.errors import NoDataError, StatetieError
from steps_py.core.phones import shortened

NO_ALIGNMENT = "no alignment"
_REMEDIES = {
    "posterior": "Make the posteriors again, from these alignments",  # first: its reasons name lengths too
    NO_ALIGNMENT: "Align this data folder itself; speed-perturbed copies need alignments of their own",
    "frame subsampling": "Take the alignments from before convert-ali, or subsample the features: "
    "write the factor in ALI_DIR/frame_subsampling_factor, or pipe them through subsample-feats",
    "different lengths": "Align again; the features are not those that were aligned",
    "model's HMMs": "Take the final.mdl that made these alignments; this is probably another model",
    "cmvn.scp": "Run steps/compute_cmvn_stats.sh again",
    "fMLLR": "Align this data folder again, with steps/align_fmllr.sh",
    "word times": "Take a CTM file or alignments of this data directory itself",
    "words in text": "Take the text file that was aligned, or align again",
}


class Unusable(Exception):
    """One utterance must be left out. The message completes "utterances with ..."."""


def remedy_for(reason: str) -> str:
    found = (remedy for words, remedy in _REMEDIES.items() if words in reason)
    return next(found, "Remove them from the data folder")


def describe_loss(reason: str, utterances: list[str]) -> str:
    return f"{len(utterances):,} with {reason} ({shortened(utterances, 2)})"


@dataclass
class Usage:
    used: list[str] = field(default_factory=list)
    lost: dict[str, list[str]] = field(default_factory=dict)
    """The utterances left out, by reason."""
    frame_counts: dict[str, int] = field(default_factory=dict)
    """The length of each utterance, used or not, where it is known."""
    inputs: dict[str, str] = field(default_factory=dict)
    """Fingerprints of the files that `acc-tree-stats` read, by role."""

    @contextmanager
    def trying(self, utterance: str) -> Iterator[None]:
        """Count the utterance as used, unless the block finds it Unusable."""
        try:
            yield
        except Unusable as reason:
            self.lost.setdefault(str(reason), []).append(utterance)
        else:
            self.used.append(utterance)

    def extend(self, other: "Usage") -> None:
        self.used += other.used
        self.frame_counts |= other.frame_counts
        for reason, utterances in other.lost.items():
            self.lost.setdefault(reason, []).extend(utterances)

    def all(self) -> list[str]:
        return [*self.used, *(utterance for lost in self.lost.values() for utterance in lost)]

    def settled(self) -> "Usage":
        """With each utterance once. Jobs may read the same features, so what one used is not lost."""
        settled, met = replace(self, used=list(dict.fromkeys(self.used)), lost={}), set(self.used)
        # The job that had the alignment knows the real reason.
        for reason in sorted(self.lost, key=lambda reason: reason == NO_ALIGNMENT):
            if lost := [utterance for utterance in dict.fromkeys(self.lost[reason]) if utterance not in met]:
                settled.lost[reason] = lost
                met.update(lost)
        return settled

    @property
    def lost_share(self) -> float:
        return sum(map(len, self.lost.values())) / len(self.all()) if self.used else 1.0

    @property
    def lost_frame_fraction(self) -> float:
        """The fraction of all known frames that are in lost utterances."""
        used_frames, lost_frames = (
            sum(self.frame_counts.get(utterance, 0) for utterance in utterances)
            for utterances in (self.used, chain.from_iterable(self.lost.values()))
        )
        return lost_frames / (used_frames + lost_frames) if used_frames else 0.0

    def exceeds(self, max_lost: float) -> bool:
        return not self.used or max(self.lost_share, self.lost_frame_fraction) > max_lost

    def measure_lost(self, count_frames: Callable[[str], int], max_lost: float) -> None:
        """Fill in the lengths of lost utterances, unless their number alone is above `max_lost`."""
        if self.lost_share > max_lost:
            return
        for utterance in chain.from_iterable(self.lost.values()):
            if utterance not in self.frame_counts:
                with suppress(StatetieError):  # unreadable features have no known length
                    self.frame_counts[utterance] = count_frames(utterance)

    def describe(self) -> str:
        losses = (describe_loss(reason, lost) for reason, lost in self.lost.items())
        return "; ".join([f"{len(self.used):,} of {len(self.all()):,} used", *losses])

    def require(self, source: str, max_lost: float = 1.0) -> None:
        """Refuse if nothing was used, or more than the share `max_lost` was lost."""
        if not self.exceeds(max_lost):
            return
        worst = max(self.lost, key=lambda reason: len(self.lost[reason]), default=None)
        advice = f"{self.describe()}. {remedy_for(worst)}" if worst else self.describe()
        if not self.used:
            raise NoDataError(f"{source}: no usable utterance, whatever max_lost allows: {advice}")
        amount = f"{self.lost_share:.1%} of the utterances"
        if self.lost_share <= max_lost:
            amount += f", with {self.lost_frame_fraction:.1%} of the frames,"
        raise StatetieError(
            f"{source}: {amount} are unusable, above max_lost ({max_lost:g}): {advice}. "
            "To go on without them, raise max_lost"
        )
