"""One context's way from the top of a tree to its pdf."""

from collections.abc import Sequence

from steps_py.core.decision_tree import HOLE, Leaf
from steps_py.core.errors import StatetieError
from steps_py.core.limits import MAX_PDF_CLASS
from steps_py.explain.subject import Subject
from steps_py.explain.value_sets import branches
from steps_py.explain.wording import View, Wording


def trace(subject: Subject, phones: Sequence[str], pdf_class: int = 0) -> View:
    """`phones` fill the tree's window, by name. <eps> is the edge of the utterance."""
    tree, words = subject.tree, Wording(subject)
    if len(phones) != tree.context_width:
        window = ", ".join(map(words.about, range(tree.context_width)))
        raise StatetieError(f"{subject.name} takes {tree.context_width} phones ({window}), not {len(phones)}")
    context = [pdf_class, *map(subject.phone_id, phones)]
    centre, name = context[1 + tree.central_position], phones[tree.central_position]
    if not centre or (subject.names.names and centre not in subject.phones):
        raise StatetieError(f"{name} has no HMM, so it cannot be the central phone")
    if not 0 <= pdf_class < (subject.class_counts or {}).get(centre, MAX_PDF_CLASS + 1):
        raise StatetieError(f"{name} has no pdf class {pdf_class}")
    path, scope, steps = tree.path(context), words.top, []
    for index, following in zip(path, [*path[1:], HOLE], strict=True):
        steps.append(words.node(index, scope))
        if not isinstance(node := tree.nodes[index], Leaf):
            if following == HOLE:
                value = words.value(node.key, context[node.key + 1])
                raise StatetieError(
                    f"{subject.name} has no pdf for this: node {index} has no branch for "
                    f"{words.about(node.key)} {value}"
                )
            values = dict(branches(node))[following]
            steps[-1]["answer"] = words.answer(node, values)
            scope = scope.narrowed(node.key, words.centre, values)
    return {"phones": list(phones), "pdf_class": pdf_class, "path": steps, "pdf": steps[-1]["pdf"]}
