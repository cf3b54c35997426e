"""Opens tree.json, and refuses one that describes another tree."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from steps_py.core.errors import StatetieError
from steps_py.core.files import check_version, fingerprint, reading_json

TREE_JSON_VERSION = 1


@contextmanager
def reading_description(folder: Path) -> Iterator[dict[str, Any]]:
    path, tree = folder / "tree.json", folder / "tree"
    with reading_json(path, "remove it, or grow the tree again") as content:
        check_version(path, content["format_version"], TREE_JSON_VERSION)
        if content["tree_sha256"] != fingerprint(tree):
            raise StatetieError(f"{path} is stale: {tree} has been replaced since statetie wrote it")
        yield content | {"inputs": dict(content["inputs"])}


def read_description(folder: str | Path) -> dict[str, Any]:
    """The content of tree.json, if it describes the tree beside it."""
    with reading_description(Path(folder)) as content:
        return content
