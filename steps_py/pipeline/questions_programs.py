"""cluster-phones and compile-questions, from file to file."""

import logging
from collections.abc import Mapping, Sequence

from steps_py.core.errors import StatetieError, located
from steps_py.kaldi import questions as compiled
from steps_py.kaldi.phone_lists import (
    find_display_names,
    read_disjoint_sets,
    read_placed_questions,
    write_sets,
)
from steps_py.kaldi.streams import Name, describe
from steps_py.kaldi.topology import read_topology_file
from steps_py.kaldi.treeacc import read_treeacc
from steps_py.pipeline.lang import idle_questions, named_questions, placed_questions
from steps_py.pipeline.overwrite import COMPILED_QUESTIONS, PHONE_SETS, check_outputs
from steps_py.tree.checks import check_context
from steps_py.tree.phone_clusters import PhoneClusters

log = logging.getLogger(__name__)


def cluster_phones(
    stats_file: Name,
    sets_file: Name,
    out: Name,
    *,
    context_width: int | None = None,
    central_position: int = 1,
    pdf_classes: Sequence[int] = (1,),
    num_classes: int | None = None,
    named: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write questions, the `named` ones last, or, given `num_classes`, that many disjoint classes."""
    check_outputs([(out, PHONE_SETS)], [sets_file])
    names = find_display_names(sets_file, out)
    sets, own = read_disjoint_sets(sets_file, names), named_questions(named, names).values()
    stats = read_treeacc(stats_file)
    with located(describe(stats_file)):
        check_context(stats, context_width or stats.context_width, central_position)
        clusters = PhoneClusters(stats, sets, central_position, pdf_classes)
        found = [*clusters.questions(), *own] if num_classes is None else clusters.classes(num_classes)
    write_sets(out, found)
    log.info("Wrote %d sets of phones", len(found))


def compile_questions(
    topo: Name,
    questions: Name,
    out: Name,
    *,
    context_width: int = 3,
    refine_passes: int = 0,
    named: Mapping[str, Sequence[str]] | None = None,
    binary: bool = True,
) -> None:
    """Compile a list of phone sets, together with the `named` ones of the questions setting."""
    check_outputs([(out, COMPILED_QUESTIONS)])
    topology, names = read_topology_file(topo), find_display_names(topo, out)
    placed = [*read_placed_questions(questions, names), *placed_questions(named, names)]
    for finding in idle_questions(placed, topology, names):
        log.warning("%s", finding)
    sets = [phones for _, phones in placed]
    if not sets:
        raise StatetieError(f"{describe(questions)}: no questions")
    if unasked := sorted(set(topology).difference(*sets)):
        log.warning("no question holds these phones: %s", names.listing(unasked))
    result = compiled.compile_questions(sets, topology, context_width, refine_passes)
    compiled.write_questions(out, result, binary)
    log.info("Wrote %d questions", len(result.sets[0]))
