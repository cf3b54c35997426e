"""A tree as a whole, a part of it node by node, and its pdfs."""

from collections import Counter
from statistics import median

from steps_py.core.decision_tree import HOLE, Leaf
from steps_py.explain.subject import Subject
from steps_py.explain.value_sets import branches, mask_of, members
from steps_py.explain.wording import Scope, View, Wording


def show_summary(subject: Subject) -> View:
    """The tree's shape, its questions by position, its pdfs by phone and, if known, their occupancy."""
    words, tree = Wording(subject), subject.tree
    depths, asked = [0] * len(tree.nodes), Counter[int]()
    pdfs_by_scope: dict[int, set[int]] = {}
    for index, (node, scope) in enumerate(zip(tree.nodes, words.scopes, strict=True)):
        if isinstance(node, Leaf):
            pdfs_by_scope.setdefault(scope.phones, set()).add(node.pdf)
        else:
            asked[node.key] += 1
            for child in node.children:
                if child != HOLE:
                    depths[child] = depths[index] + 1
    bases = {phone: subject.base_names[phone] for phone in subject.phones}
    pdfs_of_phone: dict[str, set[int]] = {base: set() for base in bases.values()}
    for phones, pdfs in pdfs_by_scope.items():
        for base in {bases[phone] for phone in members(phones)}:
            pdfs_of_phone[base] |= pdfs
    view: View = {
        "tree": subject.name,
        "context_width": tree.context_width,
        "central_position": tree.central_position,
        "pdfs": len(subject.leaves_of_pdf),
        "leaves": len(tree.nodes) - asked.total(),
        "depth": max(depths),
        "questions": {words.about(key): asked[key] for key in sorted(asked)},
        "pdfs_of_phone": {base: len(pdfs) for base, pdfs in pdfs_of_phone.items()},
    }
    if frames := subject.frames_of_pdf:
        least = min(frames, key=frames.__getitem__)
        view["frames"] = {
            "total": sum(frames.values()),
            "least": frames[least],
            "pdf_with_least": least,
            "median": median(frames.values()),
            "most": max(frames.values()),
        }
    if record := subject.growth:
        view["method"] = record.settings.method
        view["stops"] = dict(Counter(facts.stop for facts in record.facts if facts.stop).most_common())
    return view


def show_nodes(subject: Subject, phone: str | None = None, node: int = 0, depth: int | None = None) -> View:
    """The nodes from `node` down, each before its children, to at most `depth` levels.

    A `phone` such as AA or AA1_B leaves out what it cannot reach, and the questions that it settles.
    """
    words, nodes = Wording(subject), subject.tree.nodes
    scope = words.scopes[subject.checked_node(node)] if node else words.top
    if phone is not None:
        wanted = subject.names.matching(phone) or [subject.phone_id(phone)]
        scope = Scope(scope.phones & mask_of(wanted), scope.classes)
    views: list[View] = []
    pending: list[tuple[int, Scope, int, int | None, str | None]] = [(node, scope, 0, None, None)]
    while pending:
        index, scope, level, parent, answer = pending.pop()
        below = []
        if not isinstance(here := nodes[index], Leaf):
            for child, values in branches(here):
                inner = scope.narrowed(here.key, words.centre, values)
                if inner.phones or phone is None:
                    below.append((child, inner, level + 1, index, words.answer(here, values)))
            if phone is not None and len(below) == 1 and here.key == words.centre:
                pending.append((*below[0][:2], level, parent, answer))
                continue
        view = {"parent": parent, "answer": answer, "level": level} | words.node(index, scope)
        if isinstance(here, Leaf):
            view["states"] = words.states(scope)
        elif level == depth:
            view["cut"], below = True, []
        views.append(view)
        pending += reversed(below)
    return {"tree": subject.name, "nodes": views}


def show_pdfs(subject: Subject, pdf: int | None = None) -> View:
    """The phones, states, leaves and occupancy of one pdf, or of each."""
    words, frames, views = Wording(subject), subject.frames_of_pdf, []
    for number in subject.leaves_of_pdf if pdf is None else [subject.checked_pdf(pdf)]:
        phones = classes = 0
        for leaf in (leaves := subject.leaves_of_pdf[number]):
            phones, classes = phones | words.scopes[leaf].phones, classes | words.scopes[leaf].classes
        states = words.states(Scope(phones, classes))
        views.append({"pdf": number, **states, "frames": frames and frames[number], "leaves": leaves})
    return {"tree": subject.name, "pdfs": views}
