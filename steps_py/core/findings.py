"""Collects what is wrong with the inputs, so that it can all be said at once."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from steps_py.core.errors import StatetieError

Value = TypeVar("Value")
SEVERITIES = ERROR, WARNING, NOTE = "error", "warning", "note"


@dataclass
class Finding:
    severity: str
    """An error stops a run. A warning is likely to be a mistake, and a note is not."""
    cause: str
    """With the file and the place."""
    remedy: str
    count: int = 1
    """How many places have this fault. `cause` names the first."""
    phones: dict[str, float] | None = None
    """For a finding about phones with little or no data, the frames of each."""

    def __str__(self) -> str:
        more = f" (and {self.count - 1:,} more like it)" if self.count > 1 else ""
        return f"{self.cause}{more}. {self.remedy}" if self.remedy else self.cause + more


class Findings:
    def __init__(self) -> None:
        self._by_kind: dict[str, Finding] = {}

    def add(self, severity: str, cause: str, remedy: str) -> None:
        """Faults that differ only in their line or entry count as one."""
        kind = re.sub(r"(?a), (line \d+|entry [^\s:]+)|(?<=[:.])\d+\b|(?<= id )\d+", "", cause)
        if kind in self._by_kind and severity == ERROR:
            self._by_kind[kind].count += 1
        else:
            self._by_kind[kind if severity == ERROR else cause] = Finding(severity, cause, remedy)

    def extend(self, findings: Iterable[Finding]) -> None:
        self._by_kind |= {found.cause: found for found in findings}

    @contextmanager
    def trying(self, remedy: str) -> Iterator[None]:
        """An error in the block becomes a finding."""
        try:
            yield
        except StatetieError as error:
            self.add(ERROR, str(error), remedy)

    def attempt(self, read: Callable[[], Value], remedy: str) -> Value | None:
        with self.trying(remedy):
            return read()
        return None

    def of(self, *severities: str) -> list[Finding]:
        return [
            found for wanted in severities for found in self._by_kind.values() if found.severity == wanted
        ]

    def require(self) -> None:
        """Raise all the errors as one."""
        if errors := self.of(ERROR):
            raise StatetieError("\nAlso: ".join(map(str, errors)))
