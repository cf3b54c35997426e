"""One language's average voice: its data, lang and model folders, read together."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from steps_py.core.arrays import Ints
from steps_py.core.decision_tree import HOLE, ValueSet
from steps_py.core.errors import StatetieError
from steps_py.core.files import read_text
from steps_py.core.phones import shortened, without_position
from steps_py.core.settings import Settings
from steps_py.core.statistics import StateStats
from steps_py.kaldi.gmm import read_gmm_model
from steps_py.kaldi.phone_lists import parse_id_list
from steps_py.kaldi.trees import read_tree
from steps_py.mapping.state_mapping import ModelIdentity, states_fingerprint
from steps_py.pipeline.corpus import Corpus
from steps_py.pipeline.lang import read_lang
from steps_py.pipeline.regression import check_trained_on
from steps_py.stats.feature_space import FeatureSpace
from steps_py.stats.memory_estimate import MemoryLimitError
from steps_py.stats.sums import StatsSum


class Folders(NamedTuple):
    """The model folder has final.mdl, its tree, and the alignments of the data."""

    data: str | Path
    lang: str | Path
    model: str | Path


class Heard(NamedTuple):
    """The statistics, in a window that is wide enough for the model's tree and for triphones."""

    stats: StateStats
    pdf_of_record: Ints
    triphone_columns: list[int]

    @property
    def triphones(self) -> Ints:
        return self.stats.contexts[:, self.triphone_columns]

    def by_triphone(self) -> StateStats:
        originals = self.stats.originals and self._narrow_to_triphones(self.stats.originals)
        return replace(self._narrow_to_triphones(self.stats), originals=originals)

    def _narrow_to_triphones(self, stats: StateStats) -> StateStats:
        narrow = replace(stats, contexts=stats.contexts[:, self.triphone_columns])
        if stats.context_width == narrow.context_width or not len(stats.contexts):
            return narrow
        total = StatsSum.like(narrow)
        total.add(narrow)
        return total.total()


class Voice:
    def __init__(self, folders: Folders) -> None:
        self.data, self.folder, self.lang = Path(folders.data), Path(folders.model), read_lang(folders.lang)
        self.space = FeatureSpace(self.folder)
        self.model, self.tree = read_gmm_model(self.folder / "final.mdl"), read_tree(self.folder / "tree")
        check_trained_on(self.model, self.tree, self.lang.names, str(self.folder))
        self.moments = self.model.moments()
        self.dimension = int(self.model.means.shape[1])

    @cached_property
    def silence(self) -> ValueSet:
        listed = self.lang.folder / "phones" / "silence.csl"
        phones = parse_id_list(read_text(listed), str(listed)) if listed.exists() else ()
        return tuple(sorted({*phones, *self.lang.context_independent}))

    def identity(self) -> ModelIdentity:
        hashes = states_fingerprint(self.model), self.space.fingerprint()
        return ModelIdentity(len(self.moments), self.dimension, *hashes, self.lang.names)

    def listen(self, max_lost: float, max_memory: float | None, speaker_sums: bool) -> Heard:
        """Without `speaker_sums`, which only the shared tree's growth needs, speakers' frames are counted."""
        own_left = self.tree.central_position
        left, right = max(own_left, 1), max(self.tree.context_width - 1 - own_left, 1)
        settings = Settings(
            "stc" if speaker_sums else "mdl",
            max_lost=max_lost,
            max_memory=max_memory,
            context_width=left + 1 + right,
            central_position=left,
        )
        try:
            stats = Corpus(
                self.data, self.lang, self.folder, settings, allows_other_features=False
            ).accumulate()
        except MemoryLimitError as error:
            raise MemoryLimitError(f"{self.data}: {error.cause}", "--method kld needs none") from None

        def list_columns(before: int, width: int) -> list[int]:
            return [0, *range(1 + left - before, 1 + left - before + width)]

        pdfs = self.tree.pdfs(stats.contexts[:, list_columns(own_left, self.tree.context_width)])
        if strays := np.unique(stats.values(left)[pdfs == HOLE]).tolist():
            raise StatetieError(
                f"{self.folder / 'tree'} has no pdf for some contexts of {self.lang.names.listing(strays)}; "
                f"was it built with the context_indep.csl of {self.lang.folder}?"
            )
        return Heard(stats, pdfs, list_columns(1, 3))

    def pdf_names(self) -> list[str]:
        """Such as "AA0 AA1, pdf class 1"."""
        phones: list[dict[str, None]] = [{} for _ in self.moments]
        classes: list[set[int]] = [set() for _ in self.moments]
        for phone, pdf_class, pdf in self.model.transitions.states().tolist():
            phones[pdf][without_position(self.lang.names[phone])] = None
            classes[pdf].add(pdf_class)
        return [
            f"{shortened(list(names), 4)}, pdf class {' '.join(map(str, sorted(numbers)))}"
            for names, numbers in zip(phones, classes, strict=True)
        ]


def check_feature_spaces(first: Voice, second: Voice) -> None:
    differences = first.space.differences(second.space)
    if first.dimension != second.dimension:
        differences.append(f"the dimension is {first.dimension} against {second.dimension}")
    if not differences:
        return
    remedy = "Train both with the same options, on features that are made alike"
    if matrices := [
        voice.folder / "final.mat" for voice in (first, second) if voice.space.matrix is not None
    ]:
        remedy = (
            "Train the other language with the same CMVN and splice options, by "
            f'steps/train_lda_mllt.sh --use-lda-mat {matrices[0]} --mllt-iters ""'
        )
    raise StatetieError(
        f"{first.folder} and {second.folder} are in different feature spaces, so a transform for one "
        f"means nothing to the other: {'; '.join(differences)}. {remedy}"
    )
