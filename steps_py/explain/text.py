"""The views as text for a terminal."""

from collections.abc import Iterator

from steps_py.core.phones import shortened
from steps_py.core.tables import aligned
from steps_py.explain.wording import View

_MOST_INDENTS = 30
_MOST_PHONES = 60


def facts(view: View) -> str:
    parts = [f"{view['frames']:,.0f} frames"] if "frames" in view else []
    parts += [f"{view['speakers']:,} speaker" + "s" * (view["speakers"] != 1)] if "speakers" in view else []
    parts += [f"gain {view['gain']:,.0f}"] if "gain" in view and "question" in view else []
    parts += [f"stopped by {view['stop']}"] if "stop" in view else []
    return ", ".join(parts)


def heading(view: View) -> str:
    if "question" in view:
        return f"{view['question']['text']}?" + " ..." * ("cut" in view)
    return f"pdf {view['pdf']}" + (f": {view['states']['text']}" if "states" in view else "")


def notes(view: View) -> str:
    return ", ".join(filter(None, [f"node {view['id']}", facts(view)]))


def _counts(counts: dict[str, int]) -> str:
    return (
        shortened([f"{name} {count:,}," for name, count in counts.items()], _MOST_PHONES).rstrip(",")
        or "none"
    )


def summary_lines(view: View) -> Iterator[str]:
    grown = f", grown by {view['method']}" if "method" in view else ""
    window = f"context width {view['context_width']}, central position {view['central_position']}"
    yield f"{view['tree']}: {window}{grown}"
    yield f"Pdfs: {view['pdfs']:,}, at {view['leaves']:,} leaves; depth {view['depth']:,}"
    yield f"Questions about: {_counts(view['questions'])}"
    if "stops" in view:
        yield f"Leaves stopped by: {_counts(view['stops'])}"
    if frames := view.get("frames"):
        yield (
            f"Frames: {frames['total']:,.0f}; a pdf has at least {frames['least']:,.0f} "
            f"(pdf {frames['pdf_with_least']}), typically {frames['median']:,.0f}, "
            f"at most {frames['most']:,.0f}"
        )
    yield f"Pdfs of each phone: {_counts(view['pdfs_of_phone'])}"


def node_lines(view: View) -> Iterator[str]:
    for node in view["nodes"]:
        level = node["level"]
        indent = "| " * min(level, _MOST_INDENTS) + f"[level {level}] " * (level > _MOST_INDENTS)
        answer = "" if node["answer"] is None else f"{node['answer']}: "
        yield f"{indent}{answer}{heading(node)}  ({notes(node)})"


def pdf_lines(view: View) -> Iterator[str]:
    rows = [
        (
            str(pdf["pdf"]),
            "?" if pdf["frames"] is None else f"{pdf['frames']:,.0f}",
            pdf["text"],
            shortened(list(map(str, pdf["leaves"]))),
        )
        for pdf in view["pdfs"]
    ]
    yield from aligned([("pdf", "frames", "phones and states", "nodes"), *rows], ">><<")


def trace_lines(view: View) -> Iterator[str]:
    *steps, leaf = view["path"]
    for step in steps:
        yield f"{heading(step)} {step['answer']}  ({notes(step)})"
    yield f"leaf  ({notes(leaf)})"
    yield f"pdf {view['pdf']}"


def why_lines(view: View) -> Iterator[str]:
    yield f"{view['states']['text']}  ({notes(view)})"
    yield view["verdict"]
    if "pdf" in view:
        others = shortened(list(map(str, view["merged_with"])))
        yield (
            f"Its pdf is {view['pdf']}"
            + f", which merging gave to these nodes too: {others}" * bool(others)
            + "."
        )
    if not view["recorded"]:
        yield "No tree.json records its method or limits, so these are pooled log-likelihood gains."
    if view["excludes_copies"]:
        yield "Gains and the frames below are those of one copy of each recording, by utt2uniq."
    rows = [
        (
            "?" if each["gain"] is None else f"{each['gain']:,.1f}",
            "?" if each["threshold"] is None else f"{each['threshold']:,.1f}",
            *(f"{frames:,.0f}" for frames in each["frames"]),
            each["question"]["text"]
            + "  <- asked" * each["asked"]
            + f"  <- refused by {each['refused_by']}" * bool(each["refused_by"]),
        )
        for each in view["candidates"]
    ]
    if rows:
        yield from ["", *aligned([("gain", "threshold", "yes", "no", "question"), *rows], ">>>><")]


def diff_lines(view: View) -> Iterator[str]:
    units = ["contexts", *["frames"] * ("frames" in view)]

    def shares(row: View) -> list[str]:
        parts = ((row[f"{unit}_differing"], row[unit]) for unit in units)
        return [f"{part:,} of {whole:,} ({part / max(whole, 1):.1%})" for part, whole in parts]

    yield " against ".join(
        f"{name} ({pdfs:,} pdfs)" for name, pdfs in zip(view["trees"], view["pdfs"], strict=True)
    )
    names = ["contexts seen", "frames"] if "frames" in view else ["possible contexts"]
    yield "Tied differently: " + ", ".join(
        f"{share} {name}" for share, name in zip(shares(view), names, strict=True)
    )
    if phones := [(row["phone"], *shares(row)) for row in view["phones"] if row["contexts_differing"]]:
        yield from ["", *aligned([("phone", *units), *phones], "<>>")]
    largest = [
        (
            f"{each[units[-1]]:,.0f}",
            *("none" if pdf < 0 else str(pdf) for pdf in each["pdfs"]),
            each["pdf_class"],
            " ".join(each["window"]),
        )
        for each in view["differences"]
    ]
    if largest:
        yield from [
            "",
            *aligned([(units[-1], "first pdf", "second pdf", "pdf class", "context"), *largest], ">>>><"),
        ]
