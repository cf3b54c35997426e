"""Which contexts two trees tie differently.

Pdf numbers mean nothing across trees. Two pdfs are partners if each shares more with the other than
with any third. A context is tied differently if its two pdfs are not partners.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from steps_py.core.errors import StatetieError
from steps_py.core.phones import PhoneNames, shortened, without_position
from steps_py.core.statistics import ABSENT, StateStats
from steps_py.explain.overlaps import overlaps
from steps_py.explain.subject import Subject
from steps_py.explain.value_sets import members, ranges
from steps_py.explain.wording import View, Wording

_Pair = tuple[int, ...]


def diff(first: Subject, second: Subject, most: int | None = 10) -> View:
    """Over the contexts of either's statistics or, without any, over all that are possible.

    The `most` largest differences are listed.
    """
    if first.names.names and second.names.names and (unlike := first.names.unlike(second.names)):
        raise StatetieError(
            f"{first.name} and {second.name} number these phones differently: {shortened(unlike)}"
        )
    subjects = first, second
    left = max(each.tree.central_position for each in subjects)
    right = max(each.tree.context_width - 1 - each.tree.central_position for each in subjects)
    wide = [each for each in subjects if each.tree.context_width == left + 1 + right]
    stats = next((each.stats for each in wide if each.stats), None)
    named = first if first.names.names else second
    view = (
        _over_seen(subjects, left, stats, named.names, most)
        if stats
        else _over_all(subjects, named, left, right, most)
    )
    return {
        "trees": [first.name, second.name],
        "pdfs": [len(each.leaves_of_pdf) for each in subjects],
        **view,
    }


def _partners(shared: Iterable[tuple[_Pair, float]]) -> set[_Pair]:
    totals: dict[_Pair, float] = {}
    for pair, amount in shared:
        totals[pair] = totals.get(pair, 0) + amount
    return _find_largest_pairs(totals, side=0) & _find_largest_pairs(totals, side=1)


def _find_largest_pairs(totals: dict[_Pair, float], side: int) -> set[_Pair]:
    """For each pdf of the tree `side`, return the pair with its largest total, unless that is tied."""
    largest: dict[int, float] = {}
    for pair, total in totals.items():
        largest[pair[side]] = max(largest.get(pair[side], 0), total)
    pairs = [pair for pair, total in totals.items() if total == largest[pair[side]]]
    pair_counts = Counter(pair[side] for pair in pairs)
    return {pair for pair in pairs if pair_counts[pair[side]] == 1}


def _by_phone(columns: dict[str, Counter[int]], names: PhoneNames) -> View:
    """The totals, and a row for each phone with its word positions together."""
    rows: dict[str, View] = {}
    for column, amounts in columns.items():
        for phone, amount in sorted(amounts.items()):
            name = without_position(names[phone])
            rows.setdefault(name, {"phone": name, **dict.fromkeys(columns, 0)})[column] += amount
    totals = {column: amounts.total() for column, amounts in columns.items()}
    return totals | {"phones": sorted(rows.values(), key=lambda row: -row[list(columns)[-1]])}


def _over_seen(
    subjects: tuple[Subject, Subject], left: int, stats: StateStats, names: PhoneNames, most: int | None
) -> View:
    pdfs = []
    for tree in (each.tree for each in subjects):
        start = 1 + left - tree.central_position
        pdfs.append(tree.pdfs(stats.contexts[:, [0, *range(start, start + tree.context_width)]]).tolist())
    pairs: list[_Pair] = list(zip(*pdfs, strict=True))
    partners = _partners(zip(pairs, stats.occupancy.tolist(), strict=True))
    differs = np.array([pair not in partners for pair in pairs])
    phones, columns = stats.values(left), {}
    for column, weights in {
        "contexts": None,
        "contexts_differing": differs,
        "frames": stats.occupancy,
        "frames_differing": stats.occupancy * differs,
    }.items():
        sums = np.bincount(phones, weights).round().astype(int).tolist()
        columns[column] = Counter({phone: sums[phone] for phone in np.unique(phones).tolist()})
    largest = np.flatnonzero(differs)[np.argsort(-stats.occupancy[differs], kind="stable")][:most]
    differences = [
        {
            "window": [
                "*" if phone == ABSENT else names[phone] for phone in stats.contexts[record, 1:].tolist()
            ],
            "pdf_class": str(stats.contexts[record, 0]),
            "pdfs": list(pairs[record]),
            "frames": round(float(stats.occupancy[record]), 3),
        }
        for record in largest.tolist()
    ]
    return _by_phone(columns, names) | {"differences": differences}


def _over_all(
    subjects: tuple[Subject, Subject], named: Subject, left: int, right: int, most: int | None
) -> View:
    words = Wording(named)
    # Each phone has as many pdf classes as either tree knows of.
    counts = dict.fromkeys(named.phones, 1)
    for count, phones in sorted(
        pair for each in subjects for pair in Wording(each).phones_by_class_count.items()
    ):
        counts |= dict.fromkeys(members(phones & words.top.phones), count)
    neighbours = words.top.phones | 1
    tops = [
        (
            (1 << count) - 1,
            *[neighbours] * left,
            sum(1 << p for p in counts if counts[p] == count),
            *[neighbours] * right,
        )
        for count in sorted(set(counts.values()))
    ]
    groups = overlaps(subjects[0].tree, subjects[1].tree, left, tops)
    each_phone = [group.contexts_per_phone(left) for group in groups]
    sizes = [
        count * group.values[1 + left].bit_count() for count, group in zip(each_phone, groups, strict=True)
    ]
    partners = _partners(zip((group.pdfs for group in groups), sizes, strict=True))
    differing = [index for index, group in enumerate(groups) if group.pdfs not in partners]
    columns = {}
    for column, indices in (("contexts", range(len(groups))), ("contexts_differing", differing)):
        by_set, columns[column] = Counter[int](), Counter[int]()
        for index in indices:
            by_set[groups[index].values[1 + left]] += each_phone[index]
        for phones, amount in by_set.items():
            columns[column].update(dict.fromkeys(members(phones), amount))
    differences = [
        {
            "window": [f"{{{words.neighbours(mask)}}}" for mask in groups[index].values[1:]],
            "pdf_class": " ".join(ranges(members(groups[index].values[0]))),
            "pdfs": list(groups[index].pdfs),
            "contexts": sizes[index],
        }
        for index in sorted(differing, key=lambda index: -sizes[index])[:most]
    ]
    return _by_phone(columns, named.names) | {"differences": differences}
