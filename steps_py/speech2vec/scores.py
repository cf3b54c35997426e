"""The figures of one evaluation, and their table."""

from dataclasses import dataclass
from statistics import mean

Figure = float | None
_LEAST_PAIRS = 10  # rho over fewer is chance


@dataclass(frozen=True)
class SetScores:
    name: str
    pairs: int
    covered: int
    rho: dict[str, Figure]
    """Spearman's, by system."""


@dataclass(frozen=True)
class Evaluation:
    """docs/speech2vec.md describes the systems. A figure is None where there is nothing to measure."""

    sets: list[SetScores]
    homophone_pairs: int
    homophone_cosine: dict[str, Figure]
    random_cosine: dict[str, Figure]
    same_word_tokens: int
    same_word_precision: dict[str, Figure]

    @property
    def mean_rho(self) -> dict[str, Figure]:
        """Over the sets with enough pairs covered, and a score for every system."""
        scored = [each.rho for each in self.sets if each.covered >= _LEAST_PAIRS]
        scored = [rho for rho in scored if None not in rho.values()]
        return {
            name: mean(rho[name] or 0.0 for rho in scored) if scored else None for name in self.random_cosine
        }

    def lines(self) -> list[str]:
        systems = list(self.random_cosine)
        rows = [(each.name, f"{each.covered:,} of {each.pairs:,}", each.rho) for each in self.sets]
        rows += [("mean rho", "", self.mean_rho)] * bool(rows)
        rows += [
            ("cosine of homophones", f"{self.homophone_pairs:,}", self.homophone_cosine),
            ("cosine of random pairs", "", self.random_cosine),
            ("same-word precision", f"{self.same_word_tokens:,} tokens", self.same_word_precision),
        ]
        table = [["", "pairs", *systems]]
        for name, count, figures in rows:
            table.append(
                [name, count, *("-" if figures.get(s) is None else f"{figures[s]:.3f}" for s in systems)]
            )
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]) for name, *rest in table
        ]
