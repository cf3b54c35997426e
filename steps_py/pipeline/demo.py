"""The main job on the bundled data, once per method."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from steps_py.core.errors import StatetieError
from steps_py.core.files import naming_os_errors, read_text, write_text
from steps_py.core.settings import METHODS, Settings
from steps_py.core.text import decode_text
from steps_py.kaldi.trees import read_tree
from steps_py.pipeline.corpus import accumulate
from steps_py.pipeline.overwrite import check_output_directory
from steps_py.pipeline.run import OUTPUT_FILES, run
from steps_py.pipeline.summary import Summary
from steps_py.stats.storage import read_stats
from steps_py.tree.likelihood import held_out_likelihood

DEMO_DATA = Path(__file__).parent.parent / "demo_data"
_MARKER = ".statetie-demo"


class DemoTree(NamedTuple):
    summary: Summary
    held_out_likelihood: float


def unpack_demo(folder: str | Path) -> None:
    """Copy the bundled recipe folder to a new or empty one, or over an earlier copy."""
    folder = Path(folder).resolve()
    with naming_os_errors(f"write in {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / _MARKER).exists():
            raise StatetieError(
                f"{folder} is not empty, and the demo could overwrite its files; name another"
            )
        (folder / _MARKER).touch()
        for source in (path for path in DEMO_DATA.rglob("*") if path.is_file()):
            target = folder / source.relative_to(DEMO_DATA)
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.suffix == ".scp":
                write_text(
                    target, read_text(source).replace(" mfcc/", f" {decode_text(os.fsencode(folder))}/mfcc/")
                )
            else:
                shutil.copyfile(source, target)


def demo(folder: str | Path) -> list[DemoTree]:
    """Unpack the bundled data in `folder`, and build exp/METHOD there for each method."""
    data, exp = Path(folder) / "data", Path(folder) / "exp"
    for method in METHODS:
        check_output_directory(exp / method, OUTPUT_FILES)
    unpack_demo(folder)
    unseen = accumulate(data / "dev", data / "lang", exp / "mono_ali_dev")
    trees = []
    for method in METHODS:
        out = exp / method
        summary = run(data / "train", data / "lang", exp / "mono_ali", out, Settings(method=method))
        assert summary
        trees.append(
            DemoTree(
                summary, held_out_likelihood(read_tree(out / "tree"), read_stats(out / "treeacc"), unseen)
            )
        )
    return trees
