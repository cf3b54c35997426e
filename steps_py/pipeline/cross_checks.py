"""Whether a lang folder, an alignment folder and the settings speak of the same phones and speakers."""

from pathlib import Path

from steps_py.core.errors import StatetieError
from steps_py.core.findings import ERROR, WARNING, Findings
from steps_py.core.phones import shortened
from steps_py.core.settings import Settings
from steps_py.kaldi.phone_lists import read_phone_names
from steps_py.kaldi.topology import Topology, pdf_class_counts
from steps_py.kaldi.transitions import TransitionModel
from steps_py.pipeline.lang import Lang, idle_questions, placed_questions
from steps_py.stats.speakers import Roster, read_groups


def check_phones(lang: Lang, alignments: Path, model: TransitionModel | None, findings: Findings) -> None:
    names_file = alignments / "phones.txt"
    if lang.names.names and names_file.exists():
        with findings.trying("Take the lang folder that the alignments were made with, or align again"):
            if differing := lang.names.unlike(read_phone_names(names_file)):
                raise StatetieError(
                    f"{names_file} and {lang.folder / 'phones.txt'} number these phones differently, "
                    f"so the alignments are for another lang folder: {shortened(differing)}"
                )
    if model and lang.topology:
        _check_topologies(lang, alignments / "final.mdl", model.topology, findings)


def _check_topologies(lang: Lang, model_file: Path, model_topology: Topology, findings: Findings) -> None:
    """Kaldi accepts other numbers of states: the tree ties the classes that the alignments have."""
    unlike = pdf_class_counts(model_topology).items() ^ lang.class_counts.items()
    if not (phones := sorted({phone for phone, _ in unlike})):
        return
    cause = (
        f"{model_file} and {lang.folder / 'topo'} give these phones different HMMs: "
        f"{lang.names.listing(phones)}"
    )
    is_chain_mismatch = _has_loop_classes(model_topology) != _has_loop_classes(lang.topology)
    if is_chain_mismatch or model_topology.keys() != lang.topology.keys():
        findings.add(ERROR, cause, "Fix the topology, or convert the alignments to it with convert-ali")
    else:
        findings.add(WARNING, cause, "As in Kaldi, the statistics keep the pdf classes of the alignments")


def _has_loop_classes(topology: Topology) -> bool:
    return any(state.loop_class != state.forward_class for hmm in topology.values() for state in hmm)


def check_settings(
    settings: Settings, lang: Lang, roster: Roster, speakers: list[str], findings: Findings
) -> None:
    with findings.trying(""):
        roster.check(settings)
    if settings.speaker_groups:
        with findings.trying("Give each speaker a line with their group"):
            read_groups(Path(settings.speaker_groups), speakers)
    with findings.trying("Name phones as phones.txt does"):
        own = placed_questions(settings.questions, lang.names)
        findings.extend(idle_questions(own, lang.topology, lang.names))
