"""What users can set for `statetie speech2vec`."""

from dataclasses import dataclass

from steps_py.core.settings import SHARE, SWITCH, Rule, check_rules, one_of, setting, whole

GROUPS, SKIPGRAM, CBOW = ROUTES = ("groups", "skipgram", "cbow")
_POSITIVE = Rule(float, "a number above 0, up to 1", lambda value: 0 < value <= 1)


@dataclass(frozen=True)
class Speech2VecSettings:
    """The keys of its YAML config, as docs/speech2vec.md describes them."""

    route: str = setting(GROUPS, one_of(ROUTES))
    dimension: int = setting(50, whole(2, 1024))
    window: int | None = setting(None, whole(1, 20))
    min_count: int = setting(5, whole(1))
    tokens_per_word: int | None = setting(None, whole(1))
    seed: int = setting(0, whole(0, 2**31 - 1))
    device: str = setting("auto", one_of(("auto", "cpu", "cuda")))
    sound_rounds: int = setting(8, whole(1))
    same_sound: float = setting(0.92, _POSITIVE)
    passes: int = setting(15, whole(1))
    epochs: int = setting(15, whole(1))
    attention: bool = setting(False, SWITCH)
    teacher_forcing: bool = setting(True, SWITCH)
    optimiser: str = setting("adam", one_of(("adam", "sgd")))
    learning_rate: float = setting(0.001, _POSITIVE)
    batch_words: int = setting(256, whole(1, 8192))
    epoch_words: int = setting(500_000, whole(1))
    frame_shift: float = setting(0.01, _POSITIVE)
    max_lost: float = setting(0.05, SHARE)

    def __post_init__(self) -> None:
        check_rules(self)

    @property
    def reach(self) -> int:
        """`window`, or the route's own: the paper's is 3."""
        return self.window or (10 if self.route == GROUPS else 3)
