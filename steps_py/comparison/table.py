"""A comparison as text, CSV, JSON and a plot."""

import csv
import io
from dataclasses import dataclass, fields
from itertools import groupby
from typing import Any

from steps_py.comparison.rows import Row
from steps_py.core.tables import aligned
from steps_py.core.text import escape_surrogates, format_json

FORMAT_VERSION = 1
_HEADINGS = (
    "row",
    "name",
    "max_leaves",
    "leaves",
    "training",
    "held-out",
    "miss one",
    "dominated",
    "seconds",
)


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]
    held_out_speakers: list[str]
    notes: list[str]

    def _records(self) -> list[dict[str, Any]]:
        columns = [column.name for column in fields(Row) if column.name != "tree"]
        return [
            {"row": number} | {column: _rounded(getattr(row, column)) for column in columns}
            for number, row in enumerate(self.rows, 1)
        ]

    def text(self) -> str:
        cells = [_HEADINGS, *(_cells(number, row) for number, row in enumerate(self.rows, 1))]
        lines = aligned(cells, "><>>>>>>>")
        best = max(self.rows, key=lambda row: row.held_out_likelihood)
        verdict = (
            f"Row {self.rows.index(best) + 1} predicts the held-out frames best. Likelihood is per frame, "
            "with one Gaussian per leaf; mixtures do best on somewhat smaller trees."
        )
        return "\n".join([*lines, "", *self.notes, verdict, ""])

    def csv(self) -> str:
        records, stream = self._records(), io.StringIO()
        writer = csv.DictWriter(stream, list(records[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)
        return stream.getvalue()

    def json(self) -> str:
        content = {
            "format_version": FORMAT_VERSION,
            "held_out_speakers": self.held_out_speakers,
            "notes": self.notes,
            "rows": self._records(),
        }
        return format_json(content, indent=1) + "\n"

    def png(self) -> bytes:
        """Held-out likelihood against size."""
        from matplotlib.figure import Figure

        figure, stream = Figure((8, 5), dpi=120, layout="constrained"), io.BytesIO()
        axes = figure.subplots()
        lines, names = [], []
        for name, group in groupby(self.rows, lambda row: row.name):
            sizes, scores = zip(*((row.leaves, row.held_out_likelihood) for row in group), strict=True)
            lines += axes.plot(sizes, scores, marker="." if len(sizes) > 1 else "D")
            axes.plot(sizes[-1], scores[-1], "o", color=lines[-1].get_color())
            names.append(escape_surrogates(name))
        axes.set(xlabel="Leaves", ylabel="Held-out log-likelihood per frame")
        axes.ticklabel_format(useOffset=False)
        axes.grid(alpha=0.3)
        for label in axes.legend(lines, names, loc="lower right").get_texts():
            label.set_parse_math(False)
        figure.savefig(stream, format="png")
        return stream.getvalue()


def _rounded(value: object) -> object:
    return round(value, 4) if isinstance(value, float) else value


def _cells(number: int, row: Row) -> tuple[str, ...]:
    return (
        str(number),
        row.name,
        str(row.max_leaves or "none"),
        str(row.leaves),
        f"{row.train_likelihood:.3f}",
        f"{row.held_out_likelihood:.3f}",
        f"{row.missing_a_speaker:.0%}",
        f"{row.dominated_by_one:.0%}",
        f"{row.seconds:.2f}",
    )
