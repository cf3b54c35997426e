"""The transition model that opens every .mdl file, as arrays indexed by transition id."""

from dataclasses import dataclass

import numpy as np

from steps_py.core.arrays import Bools, Ints, spans
from steps_py.core.limits import MAX_PDF_ID
from steps_py.kaldi.matrices import read_vector
from steps_py.kaldi.reader import Reader, open_object
from steps_py.kaldi.streams import Name
from steps_py.kaldi.topology import NO_PDF, Topology, read_topology


@dataclass(frozen=True)
class TransitionModel:
    """Transition ids start at 1, so slot 0 of each array means nothing."""

    topology: Topology
    transition_state: Ints
    phone: Ints
    pdf_class: Ints
    is_loop: Bools
    is_final: Bools
    may_start_phone: Bools
    pdf: Ints

    def states(self) -> Ints:
        """The distinct rows of a phone, a pdf class and a pdf, sorted."""
        return np.unique(np.column_stack([self.phone, self.pdf_class, self.pdf])[1:], axis=0)


def read_transition_model(name: Name) -> TransitionModel:
    with open_object(name) as reader:
        return read_transitions(reader)


def read_transitions(reader: Reader) -> TransitionModel:
    reader.expect("<TransitionModel>")
    topology = read_topology(reader)
    states = _transition_states(reader)
    reader.expect("<LogProbs>")
    read_vector(reader)
    reader.expect("</LogProbs>")
    reader.expect("</TransitionModel>")
    return _numbered(reader, topology, states)


def _transition_states(reader: Reader) -> Ints:
    """For each transition state: the phone, the HMM state, its pdf and its self-loop's."""
    token = reader.expect("<Triples>", "<Tuples>")
    width = 3 if token == "<Triples>" else 4
    count = width * reader.integer("the number of transition states", 1)
    if reader.binary:
        values = reader.array(np.dtype([("size", "i1"), ("value", "<i4")]), count)["value"]
    else:
        values = np.array([reader.integer() for _ in range(count)])
    reader.expect(token.replace("<", "</"))
    return values.reshape(-1, width)[:, [0, 1, 2, -1]]


def _numbered(reader: Reader, topology: Topology, states: Ints) -> TransitionModel:
    """Give each transition state one id per arc of its HMM state."""
    arcs = [(0, 0, False, False, False)]
    arcs_of_state = {}
    for phone, hmm in topology.items():
        for number, state in enumerate(hmm):
            if state.forward_class == NO_PDF:
                continue
            arcs_of_state[phone, number] = len(arcs), len(state.targets)
            may_start = number == 0 or hmm[0].forward_class == NO_PDF
            for target in state.targets:
                pdf_class = state.loop_class if target == number else state.forward_class
                arcs.append((phone, pdf_class, target == number, target == len(hmm) - 1, may_start))
    try:
        starts, counts = np.array([(0, 1), *(arcs_of_state[p, s] for p, s, *_ in states.tolist())]).T
    except KeyError as error:
        raise reader.error(f"the model uses (phone, state) {error}, which its topology lacks") from None
    phones, classes, *flags = np.array(arcs, np.int32)[spans(starts, counts)].T.copy()
    is_loop, is_final, may_start_phone = (flag.astype(bool) for flag in flags)
    transition_state = np.repeat(np.arange(len(counts)), counts)
    if not 0 <= states[:, 2:].min() <= states[:, 2:].max() <= MAX_PDF_ID:
        raise reader.error(f"the model has a pdf id outside 0 to {MAX_PDF_ID}")
    pdfs = np.concatenate([[0], states[transition_state[1:] - 1, 2 + is_loop[1:]]])
    return TransitionModel(
        topology, transition_state, phones, classes, is_loop, is_final, may_start_phone, pdfs
    )
