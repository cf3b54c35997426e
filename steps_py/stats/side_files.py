"""The names of our files beside a treeacc. None matches *.treeacc, which recipes sum and delete."""

from pathlib import Path

SIDE_FILE_SUFFIXES = SPEAKERS, USAGE, ORIGINALS = ".speakers", ".usage", ".originals"
STATISTICS_FILES = ("treeacc", *("treeacc" + suffix for suffix in SIDE_FILE_SUFFIXES))
KEPT_SUFFIX = ".kept"
"""A copy of a treeacc with this suffix shares its side files."""


def get_side_file(treeacc: Path, suffix: str) -> Path:
    return treeacc.with_name(treeacc.name.removesuffix(KEPT_SUFFIX) + suffix)


def list_side_files(treeacc: Path) -> list[Path]:
    return [get_side_file(treeacc, suffix) for suffix in SIDE_FILE_SUFFIXES]
