"""`statetie map`: from two average voices to a mapping and a regression tree for each."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from steps_py.core.arrays import Ints
from steps_py.core.decision_tree import HOLE, DecisionTree
from steps_py.core.errors import StatetieError
from steps_py.core.settings import Settings
from steps_py.core.statistics import DEFAULT_VARIANCE_FLOOR
from steps_py.kaldi.phone_lists import read_phone_names, write_phone_names
from steps_py.kaldi.trees import write_tree
from steps_py.mapping.classes import Hierarchy, cluster_pdfs
from steps_py.mapping.divergence import nearest
from steps_py.mapping.pairing import completed, partners, vote
from steps_py.mapping.settings import SIDES, MapSettings
from steps_py.mapping.shared_tree import grow_shared_tree, parents_and_labels
from steps_py.mapping.state_mapping import StateMapping, write_mapping
from steps_py.pipeline.artifacts import TREE_FILES
from steps_py.pipeline.config_file import plain_settings
from steps_py.pipeline.map_summary import MapSummary
from steps_py.pipeline.overwrite import check_output_directory
from steps_py.pipeline.regression import write_regression_tree
from steps_py.pipeline.shared_classes import Phonetics, grow_language_tree, read_shared_trees
from steps_py.pipeline.voice import Folders, Heard, Voice, check_feature_spaces
from steps_py.pipeline.workspace import workspace
from steps_py.stats.side_files import ORIGINALS, STATISTICS_FILES
from steps_py.stats.speakers import with_groups
from steps_py.tree.search import Stop

MAPPING = "mapping.txt"
_KLD_CLASSES = 8


def load_map_settings(config: str | Path | None = None, assignments: Iterable[str] = ()) -> MapSettings:
    """The defaults, beaten by a YAML file, beaten by KEY=VALUE assignments."""
    return plain_settings(MapSettings, config, assignments)


def map_languages(
    input_folders: Folders,
    output_folders: Folders,
    out: str | Path,
    settings: MapSettings | None = None,
    *,
    grow_trees: bool = False,
    shared_tree: str | Path | None = None,
) -> MapSummary:
    """Write mapping.txt and the regression trees in `out`.

    Speakers adapt in the input language. `grow_trees` also grows each language's own tree beneath
    the shared one. `shared_tree` names an earlier `out`, whose shared tree is taken as it is.
    """
    settings = settings or MapSettings()
    if settings.method == "kld" and (grow_trees or shared_tree):
        raise StatetieError("method kld has no shared tree to grow beneath or to reuse")
    voices = [Voice(Folders(*folders)) for folders in (input_folders, output_folders)]
    check_output_directory(Path(out), _list_outputs(Path(out), voices, settings, grow_trees))
    check_feature_spaces(*voices)
    summary = MapSummary(settings.method)
    phonetics = Phonetics(voices, settings) if settings.method == "stc" else None
    trees = read_shared_trees(Path(shared_tree), voices) if shared_tree else []
    growing = settings.method == "stc" and not trees
    voice_stats = [
        voice.listen(settings.max_lost, settings.max_memory, speaker_sums=growing) for voice in voices
    ]
    frames = [
        np.bincount(own.pdf_of_record, own.stats.occupancy, len(voice.moments)).round().astype(int)
        for voice, own in zip(voices, voice_stats, strict=True)
    ]
    if phonetics:
        trees = trees or _grown(voices, voice_stats, phonetics, settings, summary)
        classes, paired, labels = _by_shared_tree(voices, voice_stats, phonetics, trees, summary)
    else:
        classes, paired, labels = _by_divergence(voices, frames[0], settings.classes or _KLD_CLASSES)
    identities = {side: voice.identity() for side, voice in zip(SIDES, voices, strict=True)}
    mapping = StateMapping(identities, classes, paired, dict(zip(SIDES, frames, strict=True)))

    with workspace(Path(out)) as work:
        for side, voice, own, tree in zip(SIDES, voices, voice_stats, trees, strict=False):
            (work.draft / side).mkdir()
            write_tree(work.draft / side / "shared.tree", tree)
            if not _has_phone_table(Path(out, side), voice):
                write_phone_names(work.draft / side / "phones.txt", voice.lang.names)
            if grow_trees:
                work.remove_on_commit(f"{side}/treeacc{ORIGINALS}")
                summary.grown_pdfs[side] = grow_language_tree(tree, voice, own, work.draft / side)
        heading = f"statetie state mapping, by {settings.method}"
        write_mapping(work.draft / MAPPING, mapping, heading, _notes(mapping, voices) | {"class": labels})
        for side, voice in zip(SIDES, voices, strict=True):
            file = work.draft / f"{side}.regtree"
            summary.classes[side] = write_regression_tree(file, mapping.classes_of(side), voice.model)
        write_regression_tree(work.draft / "global.regtree", mapping.classes_of("global"), voices[0].model)
    return summary


def _list_outputs(out: Path, voices: Sequence[Voice], settings: MapSettings, grow_trees: bool) -> list[str]:
    file_names = [MAPPING, *(f"{side}.regtree" for side in (*SIDES, "global"))]
    for side, voice in zip(SIDES, voices, strict=True):
        if grow_trees:
            file_names += [f"{side}/{name}" for name in (*TREE_FILES, *STATISTICS_FILES)]
        if settings.method == "stc":
            file_names.append(f"{side}/shared.tree")
            if not _has_phone_table(out / side, voice):
                file_names.append(f"{side}/phones.txt")
    return file_names


def _has_phone_table(directory: Path, voice: Voice) -> bool:
    """Return whether `directory`, which may hold a model, already has the voice's phones.txt."""
    with suppress(StatetieError):
        return not read_phone_names(directory / "phones.txt").unlike(voice.lang.names)
    return False


def _notes(mapping: StateMapping, voices: Sequence[Voice]) -> dict[str, list[str]]:
    inputs, outputs = (voice.pdf_names() for voice in voices)
    outputs = [
        f"{name} <- {inputs[partner]}; class {mapping.classes.node_of_pdf[partner]}"
        for name, partner in zip(outputs, mapping.partner_of_pdf, strict=True)
    ]
    return {"input": inputs, "output": outputs}


def _by_divergence(voices: Sequence[Voice], frames: Ints, count: int) -> tuple[Hierarchy, Ints, list[str]]:
    source, target = (voice.moments for voice in voices)
    classes = cluster_pdfs(source * frames[:, None], DEFAULT_VARIANCE_FLOOR, count).first(count)
    sizes = np.bincount(classes.node_of_pdf, minlength=len(classes.parents))
    labels = [f"{size} input pdfs" if size else "its children" for size in sizes]
    return classes, nearest(target, source), labels


def _grown(
    voices: Sequence[Voice],
    voice_stats: Sequence[Heard],
    phonetics: Phonetics,
    settings: MapSettings,
    summary: MapSummary,
) -> list[DecisionTree]:
    shared = grow_shared_tree(
        [with_groups(own.by_triphone().without_copies(), settings.speaker_groups) for own in voice_stats],
        [voice.lang.class_counts for voice in voices],
        phonetics.questions,
        Settings("stc", settings.weight, max_leaves=settings.classes, quorum=settings.quorum),
    )
    summary.stopped_by_speakers = shared.stops[Stop.SPEAKERS]
    return shared.trees


def _by_shared_tree(
    voices: Sequence[Voice],
    voice_stats: Sequence[Heard],
    phonetics: Phonetics,
    trees: Sequence[DecisionTree],
    summary: MapSummary,
) -> tuple[Hierarchy, Ints, list[str]]:
    summary.shared_leaves = trees[0].num_pdfs
    summary.alphabets = dict(zip(SIDES, phonetics.alphabets, strict=True))
    summary.unplaced_phones = dict(zip(SIDES, phonetics.unplaced_names, strict=True))
    nodes = []
    for side, voice, own, tree, unplaced in zip(
        SIDES, voices, voice_stats, trees, phonetics.unplaced, strict=True
    ):
        leaves = tree.leaves(own.triphones)
        placed = ~np.isin(own.triphones[:, 2], unplaced) & (leaves != HOLE)
        result = vote(
            own.pdf_of_record[placed], leaves[placed], own.stats.occupancy[placed], len(voice.moments)
        )
        nodes.append(result.node_of_pdf)
        summary.frames_in_own_leaf[side], summary.pdfs_in_one_leaf[side] = result[1:]
    source, target = (voice.moments for voice in voices)
    nodes[0] = completed(nodes[0], source)
    parents, labels = parents_and_labels(trees, phonetics.questions)
    return Hierarchy(parents, nodes[0]), partners(nodes[0], source, nodes[1], target), labels
