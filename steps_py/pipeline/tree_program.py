"""build-tree, from file to file."""

import logging
from pathlib import Path

from steps_py.core.arrays import sparse_arrays
from steps_py.core.errors import located
from steps_py.core.settings import Settings
from steps_py.core.threads import background
from steps_py.kaldi import questions as compiled
from steps_py.kaldi.phone_lists import (
    find_display_names,
    read_roots,
)
from steps_py.kaldi.streams import Name, describe
from steps_py.kaldi.topology import pdf_class_counts, read_topology_file
from steps_py.kaldi.trees import tree_folder, write_tree
from steps_py.pipeline.lang import roots_mismatch
from steps_py.pipeline.overwrite import TREE, check_outputs
from steps_py.pipeline.summary import Summary
from steps_py.pipeline.tie import take_ready_made, tie_states
from steps_py.stats.memory_estimate import check_memory_limit
from steps_py.stats.speakers import (
    check_speaker_rule,
    with_groups,
)
from steps_py.stats.storage import get_speaker_sum_bytes, read_stats, speaker_file
from steps_py.stats.usage_file import read_usage
from steps_py.tree.checks import check_context, check_questions

log = logging.getLogger(__name__)


def build_tree(
    stats_file: Name,
    roots_file: Name,
    questions_file: Name,
    topo: Name,
    out: Name,
    settings: Settings,
    *,
    binary: bool = True,
    ready_made: Path | None = None,
    artifacts: bool = False,
) -> Summary:
    """Grow a tree by the settings' method, or check the `ready_made` one and write that.

    With `artifacts`, an output named `tree` gets the files of `statetie run` beside it.
    """
    folder = tree_folder(out) if artifacts else None
    # Forced, because a training script calls this to retrain the model of its directory.
    check_outputs([(out, TREE)], force=True)
    topology, names = read_topology_file(topo), find_display_names(topo, out)
    roots, class_counts = read_roots(roots_file, names), pdf_class_counts(topology)
    questions = compiled.read_questions(questions_file)
    if usage := read_usage(stats_file):
        usage.require(describe(stats_file), settings.max_lost)
    if settings.needs_speaker_sums:
        check_memory_limit(get_speaker_sum_bytes(stats_file), settings.max_memory)
    with background() as start:
        start(sparse_arrays)
        stats = read_stats(stats_file, settings.needs_speakers or (None if folder else False))
    stats = stats.pad_context(settings.context_width)
    if usage and stats.speakers:
        check_speaker_rule(
            settings, len(stats.speakers.names), len(usage.used), str(speaker_file(stats_file))
        )
    stats = with_groups(stats, settings.speaker_groups)
    with located(describe(stats_file)):
        check_context(stats, settings.context_width, settings.central_position)
    with located(describe(questions_file)):
        check_questions(questions.sets, settings.context_width)
    with located(f"{describe(stats_file)} with {describe(roots_file)} and {describe(topo)}"):
        if ready_made:
            tying, summary = take_ready_made(ready_made, stats, roots, class_counts, settings, names)
        else:
            tying, summary = tie_states(stats, roots, questions, class_counts, settings, names)
    if mismatch := roots_mismatch(roots, topology, names):
        log.warning("%s and %s: %s", describe(roots_file), describe(topo), mismatch)
    if unasked := [str(key) for key in range(settings.context_width) if key not in questions.sets]:
        log.warning(
            "%s has no questions for these window positions: %s", describe(questions_file), " ".join(unasked)
        )
    if not folder:
        write_tree(out, tying.tree, binary)
        return summary
    from steps_py.pipeline.stage_folder import leave_artifacts  # slow to import, and only recipes need it

    inputs = {
        "treeacc": stats_file,
        "questions.qst": questions_file,
        "LANG/topo": topo,
        "LANG/phones/roots.int": roots_file,
        "speaker_groups": settings.speaker_groups or "",
        "tree": ready_made or "",
    }
    leave_artifacts(folder, tying, stats, names, settings, inputs, summary, binary)
    return summary
