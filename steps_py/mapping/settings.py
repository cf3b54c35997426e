"""What users can set for `statetie map`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from steps_py.core.settings import AMOUNT, FILE, POSITIVE, SHARE, Rule, check_rules, one_of, setting, whole
from steps_py.mapping.phonetics import ALPHABETS

SIDES = ("input", "output")


@dataclass(frozen=True)
class MapSettings:
    """The keys of its YAML config, as docs/adaptation.md describes them."""

    method: str = setting("stc", one_of(("stc", "kld")))
    weight: float = setting(16.0, AMOUNT)
    quorum: float = setting(1.0, SHARE)
    speaker_groups: str | None = setting(None, FILE)
    classes: int | None = setting(None, whole(1))
    max_lost: float = setting(0.05, SHARE)
    input_alphabet: str | None = setting(None, one_of(ALPHABETS))
    output_alphabet: str | None = setting(None, one_of(ALPHABETS))
    shared_questions: Mapping[str, Mapping[str, Sequence[str]]] | None = setting(
        None,
        Rule(
            Mapping,
            "named pairs of lists, such as tap: {input: [r], output: [DX]}",
            lambda pairs: all(
                isinstance(pair, Mapping) and set(pair) == set(SIDES) for pair in pairs.values()
            ),
        ),
    )

    max_memory: float | None = setting(None, POSITIVE)

    def __post_init__(self) -> None:
        check_rules(self)
