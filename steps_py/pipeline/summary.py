"""The few figures about a tree that a person wants, and the lines that say them."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from steps_py.core.arrays import Bools, Floats
from steps_py.core.phones import PhoneNames, shortened, strip_positions
from steps_py.core.settings import Settings
from steps_py.core.statistics import StateStats
from steps_py.tree.coverage import leaf_speakers
from steps_py.tree.folds import units_for
from steps_py.tree.likelihood import gaussians
from steps_py.tree.refusals import Refusals
from steps_py.tree.search import Stop
from steps_py.tree.tying import Tying

_QUORUM_STEPS = 20
_LEAST_RELATIVE_VARIANCE = 1e-6  # features are squared in single precision
_CAUSES = {
    Stop.NO_DATA: "no data",
    Stop.NOT_SPLIT: "a not-split root",
    Stop.NO_QUESTION: "no question left",
    Stop.GAIN: "too little gain",
    Stop.MIN_COUNT: "min_count",
    Stop.SPEAKERS: "the speaker rule",
    Stop.MAX_LEAVES: "max_leaves",
}


@dataclass(frozen=True)
class Coverage:
    """How the speakers spread over the leaves."""

    speakers: int
    leaves_missing_a_speaker: int
    """Leaves without some speaker that their root has."""
    fewest_in_a_leaf: int
    median_in_a_leaf: int


@dataclass(frozen=True)
class Blocked:
    """The splits that were worth having, and that the speaker rule refused."""

    splits: int
    speakers: dict[str, int]
    """Those who were missing from most of them, and from how many."""
    quorum: float
    """The highest round one that allows at least half of them."""

    def line(self) -> str:
        missing = ", ".join(f"{name} ({count:,})" for name, count in self.speakers.items())
        return (
            f"The speaker rule alone refused {self.splits:,} splits, most often for lack of {missing}. "
            f"quorum: {self.quorum:g} would allow half or more of them; speaker_groups also relaxes the rule"
        )


@dataclass(frozen=True)
class Summary:
    """A leaf here is a pdf: leaves that were merged count once."""

    method: str
    leaves: int
    leaves_before_merging: int
    leaves_without_ceiling: int | None
    stops: dict[str, int]
    """How many of the leaves before merging stopped for each cause."""
    frames: float
    gain_per_frame: float
    coverage: Coverage | None
    phones_without_data: list[str]
    phones_of_empty_roots: list[str]
    """Those among them whose whole root has no data, so that its pdf cannot be trained."""
    warnings: list[str]
    blocked: Blocked | None = None
    leaves_before_rounding: int | None = None
    original_frames: float | None = None
    """If the tree was grown without the copies of utt2uniq, the frames that it was grown from."""

    def lines(self) -> list[str]:
        leaves = f"Leaves: {self.leaves:,}" + (
            ", ready-made" if self.method == "tree" else f" by {self.method}"
        )
        if self.leaves_without_ceiling:
            leaves += f", held by max_leaves; {self.method} would have chosen {self.leaves_without_ceiling:,}"
        elif self.leaves_before_rounding:
            leaves += (
                f": {self.leaves_before_merging:,} grown, {self.leaves_before_rounding:,} after merging, "
                f"{self.leaves:,} after rounding"
            )
        elif self.leaves != self.leaves_before_merging:
            leaves += f", merged from {self.leaves_before_merging:,}"
        stops = (f"{_CAUSES[Stop[cause.upper()]]} at {count:,}" for cause, count in self.stops.items())
        lines = [
            *self.warnings,
            leaves,
            *[f"Growth stopped by: {', '.join(stops)}"] * bool(self.stops),
            *([self.blocked.line()] if self.blocked else []),
            f"Gain: {self.gain_per_frame:.3f} per frame, over {self.frames:,.0f} frames",
        ]
        if self.original_frames:
            lines.append(
                f"Copies: by utt2uniq, the tree is grown from one of each recording, "
                f"{self.original_frames:,.0f} frames"
            )
        if coverage := self.coverage:
            lines.append(
                f"Speakers: {coverage.speakers:,}; leaves that miss one of their root's: "
                f"{coverage.leaves_missing_a_speaker:,}; a leaf has at least {coverage.fewest_in_a_leaf:,}, "
                f"typically {coverage.median_in_a_leaf:,}"
            )
        sharing = [phone for phone in self.phones_without_data if phone not in self.phones_of_empty_roots]
        empty_roots = strip_positions(self.phones_of_empty_roots)
        unseen = [f"{shortened(empty_roots)} (whole roots)"] if empty_roots else []
        unseen += [f"{shortened(sharing, 4)} (their roots have data)"] if sharing else []
        return [*lines, f"Phones without data: {'; '.join(unseen) or 'none'}"]


def summarise(
    tying: Tying,
    stats: StateStats,
    class_counts: dict[int, int],
    settings: Settings,
    names: PhoneNames,
    refusals: Refusals | None = None,
) -> Summary:
    seen = set(np.flatnonzero(np.bincount(stats.values(settings.central_position))).tolist())
    heard = {phone for root in tying.roots if seen.intersection(root.phones) for phone in root.phones}
    frames = float(stats.occupancy.sum())
    return Summary(
        method=settings.method,
        leaves=len(tying.root_of_pdf),
        leaves_before_merging=tying.stops.total(),
        leaves_without_ceiling=tying.leaves_without_ceiling,
        stops={stop.name.lower(): count for stop, count in tying.stops.most_common()},
        frames=frames,
        gain_per_frame=tying.gain / frames,
        coverage=_coverage(tying, stats),
        phones_without_data=[names[phone] for phone in class_counts if phone not in seen],
        phones_of_empty_roots=[names[phone] for phone in class_counts if phone not in heard],
        warnings=[*_warnings(tying, stats, class_counts, settings), *fold_warnings(stats, settings)],
        blocked=_blocked(refusals) if refusals else None,
        leaves_before_rounding=tying.leaves_before_rounding,
        original_frames=tying.original_frames,
    )


def _blocked(refusals: Refusals) -> Blocked:
    counts = Counter(dict(zip(refusals.speaker_names, refusals.by_speaker.tolist(), strict=True)))
    median = np.sort(refusals.quorums)[len(refusals.quorums) // 2]
    quorum = math.floor(median * _QUORUM_STEPS + 1e-9) / _QUORUM_STEPS
    return Blocked(len(refusals.quorums), dict((+counts).most_common(3)), quorum)


def fold_warnings(stats: StateStats, settings: Settings) -> list[str]:
    cells = stats.speakers
    if settings.method != "cv" or not cells or len(cells.names) >= settings.folds:
        return []
    units = units_for(cells, settings.folds)
    return [
        f"There are fewer {'groups' if settings.speaker_groups else 'speakers'} ({len(cells.names)}) than "
        f"folds ({settings.folds}), so cv uses {min(settings.folds, len(units.names))} folds of "
        + ("utterances." if units.has_batches else "speakers.")
    ]


def _coverage(tying: Tying, stats: StateStats) -> Coverage | None:
    if not stats.speakers:
        return None
    in_pdf, expected, _ = leaf_speakers(tying, stats)
    counts = np.sort(in_pdf[expected > 0]).tolist() or [0]
    return Coverage(
        len(stats.speakers.names), int((in_pdf < expected).sum()), counts[0], counts[len(counts) // 2]
    )


def _warnings(tying: Tying, stats: StateStats, class_counts: dict[int, int], settings: Settings) -> list[str]:
    warnings = []
    leaves = len(tying.root_of_pdf)
    monophone = sum(max(class_counts.get(phone, 1) for phone in root.phones) for root in set(tying.roots))
    if settings.max_leaves and settings.max_leaves < leaves:
        warnings.append(
            f"max_leaves is {settings.max_leaves:,}, but each of the {leaves:,} roots needs a leaf."
        )
    elif leaves < monophone:
        if tying.leaves_without_ceiling or tying.stops[Stop.MAX_LEAVES]:
            remedy = "raise max_leaves"
        elif tying.stops[Stop.SPEAKERS] > tying.stops[Stop.GAIN] + tying.stops[Stop.MIN_COUNT]:
            remedy = f"lower quorum (try {settings.speaker_share / 2:g}) or set speaker_groups"
        else:
            price = {"ml": "threshold and ", "cv": ""}.get(settings.method, "weight and ")
            remedy = f"add data, or lower {price}min_count"
        warnings.append(
            f"The tree has fewer pdfs ({leaves:,}) than a monophone model ({monophone:,}): {remedy}."
        )
    faults = feature_faults(tying.moments, stats.variance_floor)
    return [*warnings, *(f"{cause}. {remedy}." for cause, remedy in faults)]


def feature_faults(moments: Floats, floor: float) -> Iterator[tuple[str, str]]:
    """Causes and remedies, from the moments of all frames together."""
    (means,), (variances,) = gaussians(moments[None])
    swamped = np.maximum(variances, floor) < _LEAST_RELATIVE_VARIANCE * means**2
    if (flat := ~swamped & (variances < floor)).any():
        yield (
            f"These feature dimensions vary less than variance_floor ({floor:.3g}), so they "
            f"hardly count: {_dimensions(flat)}",
            "Unless they are constant, lower it",
        )
    if swamped.any():
        yield (
            "These feature dimensions are constant, or so far from zero that rounding swamps their variance: "
            + _dimensions(swamped),
            "Subtract their means, as CMVN does",
        )


def _dimensions(chosen: Bools) -> str:
    return shortened([str(dimension) for dimension in np.flatnonzero(chosen)])
