"""A tree to explain, with whatever lies beside it: names, a topology, tree.json, statistics."""

import logging
from contextlib import suppress
from functools import cached_property

import numpy as np

from steps_py.core.arrays import Floats, Ints
from steps_py.core.decision_tree import HOLE, DecisionTree, Leaf, Split, Table
from steps_py.core.errors import StatetieError
from steps_py.core.phones import PhoneNames, without_position
from steps_py.core.statistics import PDF_CLASS, StateStats
from steps_py.explain.record import Facts, Record, read_record
from steps_py.explain.stress_groups import find_base_names, find_roots
from steps_py.kaldi.matrices import read_vector
from steps_py.kaldi.phone_lists import names_near, read_phone_names
from steps_py.kaldi.reader import open_object
from steps_py.kaldi.streams import Name, describe, plain_file
from steps_py.kaldi.topology import pdf_class_counts, read_topology_file
from steps_py.kaldi.trees import read_tree

log = logging.getLogger(__name__)


class Subject:
    """`tree` is a Kaldi tree or its folder. `phones` and `stats` replace those found beside it."""

    def __init__(self, tree: Name, phones: Name | None = None, stats: Name | None = None) -> None:
        path = plain_file(tree)
        if path and path.is_dir():
            tree = path = path / "tree"
        self.name = describe(tree)
        self.tree: DecisionTree = read_tree(tree)
        # The other files of a folder are about its `tree`, not about any tree that lies there.
        self.folder = path.parent if path and path.name == "tree" else None
        self.names: PhoneNames = read_phone_names(phones) if phones else names_near(tree)
        self._phones_file, self._named_stats = phones and plain_file(phones), stats
        self.record: Record | None = None
        self.record_fault: StatetieError | None = None
        if self.folder and (self.folder / "tree.json").exists():
            try:
                self.record = read_record(self.folder, self.tree)
                self.tree = self.record.tree
            except StatetieError as fault:
                log.warning("not used: %s", fault)
                self.record_fault = fault
        if self.names.names and (strays := sorted(self._asked[0] - self.names.names.keys() - {0})):
            raise StatetieError(
                f"{self.name} asks about phone ids that {phones or 'the phones.txt beside it'} lacks, so it "
                f"is for another lang folder: {self.names.listing(strays)}"
            )

    @property
    def growth(self) -> Record | None:
        """The record, unless the tree was ready-made."""
        return self.record if self.record and any(self.record.grown) else None

    @cached_property
    def _asked(self) -> tuple[set[int], int]:
        """The phones that the tree mentions, and how many pdf classes it can tell apart."""
        asking = [node for node in self.tree.nodes if not isinstance(node, Leaf)]
        sets = {id(node.values): node for node in asking if isinstance(node, Split) and node.key != PDF_CLASS}
        phones: set[int] = set().union(*(node.values for node in sets.values()))
        for node in asking:
            if isinstance(node, Table) and node.key != PDF_CLASS:
                phones.update(value for value, child in enumerate(node.children) if child != HOLE)
        return phones, max((classes_told(node) for node in asking if node.key == PDF_CLASS), default=1)

    @cached_property
    def class_counts(self) -> dict[int, int] | None:
        """From the model beside the tree, or the topology beside the names if it can be the tree's."""
        with suppress(StatetieError):
            if self.folder and (self.folder / "final.mdl").exists():
                return pdf_class_counts(read_topology_file(self.folder / "final.mdl"))
            if self._phones_file:
                counts = pdf_class_counts(read_topology_file(self._phones_file.with_name("topo")))
                return counts if max(counts.values()) == self._asked[1] else None
        return None

    @property
    def most_classes(self) -> int:
        return max(self._asked[1], *(self.class_counts or {0: 1}).values())

    @cached_property
    def phones(self) -> list[int]:
        named = self.names.spoken_phones()
        return sorted(self.class_counts or named or range(1, max(self._asked[0] | {1}) + 1))

    @cached_property
    def root_masks(self) -> dict[int, int]:
        """The phones of each root, by the node where it starts."""
        return find_roots(self.tree, self.phones)

    @cached_property
    def base_names(self) -> dict[int, str]:
        """Each phone's name without its word position and stress."""
        without_root = {phone: without_position(self.names[phone]) for phone in self.phones}
        return without_root | find_base_names(self.root_masks.values(), self.names)

    @cached_property
    def stats_file(self) -> Name | None:
        beside = [self.folder / name for name in ("treeacc", "treeacc.kept")] if self.folder else []
        return self._named_stats or next((path for path in beside if path.exists()), None)

    @cached_property
    def stats(self) -> StateStats | None:
        """In the tree's own window, and by speaker if their side file is there."""
        if not self.stats_file:
            return None
        from steps_py.stats.storage import read_stats
        from steps_py.tree.checks import check_context

        try:
            stats = read_stats(self.stats_file, speakers=None)
            stats = stats.pad_context(self.tree.context_width)
            check_context(stats, self.tree.context_width, self.tree.central_position)
        except StatetieError as fault:
            if self._named_stats:
                raise StatetieError(f"{describe(self._named_stats)} with {self.name}: {fault}") from None
            log.warning("not used: %s: %s", self.stats_file, fault)
            return None
        return stats

    @cached_property
    def node_of_record(self) -> Ints:
        assert self.stats
        nodes = self.tree.leaves(self.stats.contexts)
        if strays := np.unique(self.stats.values(self.tree.central_position)[nodes == HOLE]).tolist():
            raise StatetieError(
                f"{self.name} has no pdf for some contexts of these phones in {self.stats_file}: "
                f"{self.names.listing(strays)}"
            )
        return nodes

    @cached_property
    def facts(self) -> list[Facts]:
        """By node: what tree.json recorded, unless statistics were named; else what those give."""
        if self.record and not self._named_stats:
            return self.record.facts
        if not self.stats:
            return [Facts()] * len(self.tree.nodes)
        from steps_py.tree.node_totals import node_counts, node_gains

        frames, speakers = node_counts(self.tree, self.stats, self.node_of_record)
        gains = node_gains(self.tree, self.stats, self.node_of_record)
        return [
            Facts(
                frames[index], speakers[index] if speakers else None, None if isinstance(node, Leaf) else gain
            )
            for index, (node, gain) in enumerate(zip(self.tree.nodes, gains.round(3).tolist(), strict=True))
        ]

    @cached_property
    def leaves_of_pdf(self) -> dict[int, list[int]]:
        leaves: dict[int, list[int]] = {}
        for index, node in enumerate(self.tree.nodes):
            if isinstance(node, Leaf):
                leaves.setdefault(node.pdf, []).append(index)
        return dict(sorted(leaves.items()))

    @cached_property
    def frames_of_pdf(self) -> dict[int, float] | None:
        """Failing statistics, from the final.occs that Kaldi's training leaves."""
        if (facts := self.facts)[0].frames is not None:
            return {
                pdf: sum(facts[i].frames or 0 for i in leaves) for pdf, leaves in self.leaves_of_pdf.items()
            }
        if self.folder and not self.record_fault:
            with suppress(StatetieError), open_object(self.folder / "final.occs") as reader:
                occupancy: Floats = read_vector(reader)
                if len(occupancy) == self.tree.num_pdfs and np.isfinite(occupancy).all():
                    return {pdf: round(float(occupancy[pdf]), 3) for pdf in self.leaves_of_pdf}
        return None

    def phone_id(self, word: str) -> int:
        """By name or, failing that, by number."""
        for phone, name in self.names.names.items():
            if name == word:
                return phone
        if word == "<eps>":
            return 0
        if (
            word.isascii()
            and word.isdigit()
            and len(word) < 7
            and (not self.names.names or int(word) in self.names.names)
        ):
            return int(word)
        if not self.names.names:
            raise StatetieError(f"to name the phone {word}, give --phones LANG/phones.txt")
        from difflib import get_close_matches

        lowercase_names = {phone: self.names[phone].lower() for phone in self.phones}
        nearest = self.names.matching(word) or [
            phone
            for phone, name in lowercase_names.items()
            if word.lower()
            in (name, without_position(self.names[phone]).lower(), self.base_names[phone].lower())
        ]
        if not nearest:
            close_names = get_close_matches(word.lower(), lowercase_names.values(), cutoff=0)
            nearest = [phone for phone, name in lowercase_names.items() if name in close_names]
        listing = " ".join(self.names[phone] for phone in nearest[:12])
        raise StatetieError(f"phones.txt has no phone {word}; the nearest are {listing}")

    def checked_node(self, index: int) -> int:
        if not 0 <= index < len(self.tree.nodes):
            raise StatetieError(f"{self.name} has no node {index}; its last is {len(self.tree.nodes) - 1}")
        return index

    def checked_pdf(self, pdf: int) -> int:
        if pdf not in self.leaves_of_pdf:
            raise StatetieError(f"{self.name} has no pdf {pdf}; its last is {self.tree.num_pdfs - 1}")
        return pdf


def classes_told(node: Split | Table) -> int:
    """How many pdf classes a question about them implies."""
    return max(node.values, default=-1) + 2 if isinstance(node, Split) else len(node.children)
