"""A view of nodes as a Graphviz graph."""

from collections.abc import Iterator

from steps_py.explain.text import heading, notes
from steps_py.explain.wording import View


def graphviz_lines(view: View) -> Iterator[str]:
    yield "digraph tree {"
    yield '  node [shape=box, fontname="sans-serif"];'
    for node in view["nodes"]:
        style = ", style=rounded" * ("pdf" in node)
        yield f"  {node['id']} [label={_quoted(heading(node), notes(node))}{style}];"
        if node["parent"] is not None:
            yield f"  {node['parent']} -> {node['id']} [label={_quoted(node['answer'])}];"
    yield "}"


def _quoted(*lines: str) -> str:
    """Graphviz reads backslashes and HTML entities even within quotes."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'
