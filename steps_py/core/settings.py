"""What users can set, with the defaults and the valid range of each value."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from steps_py.core.errors import StatetieError
from steps_py.core.limits import MAX_CONTEXT_WIDTH, MAX_FOLDS
from steps_py.core.statistics import DEFAULT_VARIANCE_FLOOR

METHODS = ("ml", "mdl", "stc", "cv")
WEIGHTED_METHODS = ("mdl", "stc")
ACCUMULATION_KEYS = ("context_width", "central_position", "posteriors", "variance_floor")
NEED_SPEAKERS = "stc, cv, centre_speakers and quorum"
_DEFAULT_MIN_COUNT = 50.0  # docs/methods.md has the measurement


class Rule(NamedTuple):
    """The values that one setting takes."""

    kind: type
    wanted: str
    holds: Callable[[Any], bool] = lambda value: True
    optional: bool = False


AMOUNT = Rule(float, "a number from 0 to 1e30", lambda value: 0 <= value <= 1e30)
POSITIVE = Rule(float, "a number from 1e-30 to 1e30", lambda value: 1e-30 <= value <= 1e30)
SHARE = Rule(float, "a number from 0 to 1", lambda value: 0 <= value <= 1)
SWITCH = Rule(bool, "true or false")
FILE = Rule(str, "the name of a file", bool, optional=True)


def whole(least: int, most: float = math.inf) -> Rule:
    bounds = f"from {least} to {most}" if most < math.inf else f"of at least {least}"
    return Rule(int, f"a whole number {bounds}", lambda value: least <= value <= most)


def one_of(words: Sequence[str]) -> Rule:
    return Rule(str, f"one of {', '.join(words)}", words.__contains__)


def setting(default: Any, rule: Rule) -> Any:
    return field(default=default, metadata={"rule": rule._replace(optional=default is None)})


@dataclass(frozen=True)
class Settings:
    """The keys of a YAML config, as docs/settings.md describes them."""

    method: str = setting("mdl", one_of(METHODS))
    weight: float = setting(1.0, AMOUNT)
    threshold: float = setting(300.0, AMOUNT)
    max_leaves: int | None = setting(None, whole(1))
    min_count: float | None = setting(None, AMOUNT)
    merge: bool = setting(True, SWITCH)
    merge_threshold: float | None = setting(None, AMOUNT)
    round_leaves: bool = setting(True, SWITCH)
    quorum: float | None = setting(None, SHARE)
    speaker_groups: str | None = setting(None, FILE)
    questions: Mapping[str, Sequence[str]] | None = setting(None, Rule(Mapping, "named lists of phones"))
    posteriors: bool = setting(False, SWITCH)
    variance_floor: float = setting(DEFAULT_VARIANCE_FLOOR, POSITIVE)
    max_lost: float = setting(0.05, SHARE)
    context_width: int = setting(3, whole(1, MAX_CONTEXT_WIDTH))
    central_position: int = setting(1, whole(0, MAX_CONTEXT_WIDTH - 1))
    folds: int = setting(5, whole(2, MAX_FOLDS))
    merge_weight: float = setting(0.0, AMOUNT)
    centre_speakers: bool = setting(False, SWITCH)
    max_memory: float | None = setting(None, POSITIVE)
    check_features: bool = setting(True, SWITCH)

    def __post_init__(self) -> None:
        check_rules(self)
        if self.central_position >= self.context_width:
            raise StatetieError(
                f"central_position is {self.central_position}, but with context_width "
                f"{self.context_width} it must be at most {self.context_width - 1}"
            )

    @property
    def least_count(self) -> float:
        """`min_count`, or the method's own."""
        if self.min_count is None:
            return 0.0 if self.method == "ml" else _DEFAULT_MIN_COUNT
        return self.min_count

    @property
    def speaker_share(self) -> float:
        """`quorum`, or the method's own."""
        return float(self.method == "stc") if self.quorum is None else self.quorum

    @property
    def needs_speakers(self) -> bool:
        return self.needs_speaker_sums or self.speaker_share > 0

    @property
    def needs_speaker_sums(self) -> bool:
        return self.method in ("stc", "cv") or self.centre_speakers


def rules_of(settings: Any) -> dict[str, Rule]:
    return {each.name: each.metadata["rule"] for each in fields(settings)}


RULES = rules_of(Settings)


def check_rules(settings: object) -> None:
    for key, rule in rules_of(settings).items():
        if fault := fault_in(key, getattr(settings, key), rule):
            raise StatetieError(fault)


def fault_in(key: str, value: object, rule: Rule) -> str | None:
    """What is wrong with this value for the setting, if anything."""
    if value is None and rule.optional:
        return None
    typed = isinstance(value, (int, float) if rule.kind is float else rule.kind)
    if typed and isinstance(value, bool) == (rule.kind is bool) and rule.holds(value):
        return None
    return f"{key} must be {rule.wanted}{', or none' if rule.optional else ''}, not {value!r}"
