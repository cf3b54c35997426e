"""HMM topologies, including those whose self-loops have a pdf class of their own."""

from typing import NamedTuple

from steps_py.core.limits import MAX_PDF_CLASS, MAX_PHONE_ID
from steps_py.kaldi.reader import Reader, open_object
from steps_py.kaldi.streams import Name

NO_PDF = -1


class HmmState(NamedTuple):
    forward_class: int
    loop_class: int
    targets: tuple[int, ...]


Hmm = tuple[HmmState, ...]
Topology = dict[int, Hmm]
"""Each phone's states. The last one emits nothing."""


def pdf_class_counts(topology: Topology) -> dict[int, int]:
    return {
        phone: 1 + max(max(state.forward_class, state.loop_class) for state in hmm)
        for phone, hmm in topology.items()
    }


def read_topology_file(name: Name) -> Topology:
    """From a topo file, or the start of a model."""
    with open_object(name) as reader:
        reader.skip(b"<TransitionModel>")
        return read_topology(reader)


def read_topology(reader: Reader) -> Topology:
    reader.expect("<Topology>")
    topology = _binary_topology(reader) if reader.binary else _text_topology(reader)
    if not topology:
        raise reader.error("the topology has no phones")
    return dict(sorted(topology.items()))


def _pdf_class(reader: Reader) -> int:
    return reader.integer("a pdf class", NO_PDF, MAX_PDF_CLASS)


def _arc_target(reader: Reader) -> int:
    target = reader.integer("the target of an arc", 0)
    reader.real()
    return target


def _checked(reader: Reader, states: list[HmmState]) -> Hmm:
    if len(states) < 2 or states[-1] != (NO_PDF, NO_PDF, ()):
        raise reader.error("an HMM must end in a state without pdf class or arcs, and have one before it")
    if any(target >= len(states) for state in states for target in state.targets):
        raise reader.error("an arc leads to a state that its HMM does not have")
    classes = {number for state in states for number in (state.forward_class, state.loop_class)} - {NO_PDF}
    if not classes or classes != set(range(len(classes))):
        raise reader.error(f"an HMM's pdf classes must run from 0 without gaps, not {sorted(classes)}")
    return tuple(states)


def _binary_topology(reader: Reader) -> Topology:
    phones, hmm_of_phone = reader.integers(), reader.integers()
    count = reader.integer("the number of HMMs", -1)
    has_loop_classes = count == -1
    hmms = []
    for _ in range(reader.integer("the number of HMMs", 0) if has_loop_classes else count):
        states = []
        for _ in range(reader.integer("the number of states", 0)):
            forward = _pdf_class(reader)
            loop = _pdf_class(reader) if has_loop_classes else forward
            arcs = range(reader.integer("the number of arcs", 0))
            states.append(HmmState(forward, loop, tuple(_arc_target(reader) for _ in arcs)))
        hmms.append(_checked(reader, states))
    reader.expect("</Topology>")
    for phone in phones:
        if not (
            0 < phone < min(len(hmm_of_phone), MAX_PHONE_ID + 1) and 0 <= hmm_of_phone[phone] < len(hmms)
        ):
            raise reader.error(f"phone {phone} has no HMM")
    return {phone: hmms[hmm_of_phone[phone]] for phone in phones}


def _text_topology(reader: Reader) -> Topology:
    topology: Topology = {}
    while reader.expect("<TopologyEntry>", "</Topology>") == "<TopologyEntry>":
        reader.expect("<ForPhones>")
        phones: set[int] = set()
        while (word := reader.token()) != "</ForPhones>":
            phone = reader.parse(int, word)
            if not 0 < phone <= MAX_PHONE_ID:
                raise reader.error(f"phone id {phone} is outside 1 to {MAX_PHONE_ID}")
            if phone in topology:
                raise reader.error(f"phone {phone} has two HMMs")
            phones.add(phone)
        states: list[HmmState] = []
        while reader.expect("<State>", "</TopologyEntry>") == "<State>":
            reader.integer("the state's number", len(states), len(states))
            states.append(_text_state(reader))
        topology.update(dict.fromkeys(phones, _checked(reader, states)))
    return topology


def _text_state(reader: Reader) -> HmmState:
    forward = loop = NO_PDF
    targets = []
    while (
        token := reader.expect("<PdfClass>", "<ForwardPdfClass>", "<Transition>", "</State>")
    ) != "</State>":
        if token == "<Transition>":
            targets.append(_arc_target(reader))
            continue
        forward = loop = _pdf_class(reader)
        if token == "<ForwardPdfClass>":
            reader.expect("<SelfLoopPdfClass>")
            loop = _pdf_class(reader)
    return HmmState(forward, loop, tuple(targets))
