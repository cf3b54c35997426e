"""The few figures about a mapping that a person wants, and the lines that say them."""

from dataclasses import dataclass, field


@dataclass
class MapSummary:
    """The dictionaries are by side, input or output. The kld method fills only `classes`."""

    method: str
    classes: dict[str, int] = field(default_factory=dict)
    shared_leaves: int = 0
    stopped_by_speakers: int = 0
    alphabets: dict[str, str] = field(default_factory=dict)
    unplaced_phones: dict[str, list[str]] = field(default_factory=dict)
    frames_in_own_leaf: dict[str, float] = field(default_factory=dict)
    pdfs_in_one_leaf: dict[str, float] = field(default_factory=dict)
    grown_pdfs: dict[str, int] = field(default_factory=dict)

    def lines(self) -> list[str]:
        classes, leaves, stopped = self.classes["input"], self.shared_leaves, self.stopped_by_speakers
        lines = [
            f"Classes: {classes} by {self.method}, of which the output model uses {self.classes['output']}"
        ]
        if leaves:
            lines.append(
                f"Shared tree: {leaves} leaves; folded away for lack of input pdfs: {leaves - classes}"
            )
        if 2 * stopped >= max(leaves - 1, 1):
            lines.append(f"The speaker rule stopped {stopped} of them: lower quorum, or set speaker_groups")
        for side, alphabet in self.alphabets.items():
            lines.append(
                f"{side.title()}: {self.frames_in_own_leaf[side]:.1%} of frames lie in their pdf's leaf, and "
                f"{self.pdfs_in_one_leaf[side]:.1%} of pdfs wholly in one; phones read as {alphabet}"
            )
            if unplaced := " ".join(self.unplaced_phones[side]):
                lines.append(f"{side.title()} phones with no features, placed by sound alone: {unplaced}")
        lines += [f"{side.title()} tree beneath it: {size:,} pdfs" for side, size in self.grown_pdfs.items()]
        return lines
