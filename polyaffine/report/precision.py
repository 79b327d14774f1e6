"""A comparison of dependence tests, as text tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

from polyaffine.precision.results import Omission, QueryRow, Suite
from polyaffine.precision.scores import Comparison, Score, Tally, grade

_Record = TypeVar("_Record")

#: The faults of one test that are shown. The CSV has all of them.
_MOST_FAULTS = 10

_COLUMNS: dict[str, Callable[[Score], object]] = {
    "false": lambda score: score.traced.false_dependences,
    "missed": lambda score: score.traced.missed_dependences,
    "not seen": lambda score: score.traced.not_seen,
    "n/a": lambda score: score.traced.inapplicable,
    "distances": lambda score: score.traced.exact_distances,
    "parallel": lambda score: score.parallel_loops,
    "wrongly": lambda score: score.wrongly_parallel_loops,
    "II": lambda score: score.total_ii,
    "seconds": lambda score: f"{score.traced.seconds:.3f}",
}
_TALLY_COLUMNS: dict[str, Callable[[Tally], object]] = {
    "false": lambda tally: tally.false_dependences,
    "missed": lambda tally: tally.missed_dependences,
    "distances": lambda tally: tally.exact_distances,
    "seconds": lambda tally: f"{tally.seconds:.3f}",
}


def precision_text(comparison: Comparison) -> str:
    """Return the tables of each suite, then the unsound answers, then what was left out."""
    suites = comparison.suites + [comparison.total] * (len(comparison.suites) > 1)
    sections = [_suite(suite, comparison.scores(suite)) for suite in suites]
    queries = comparison.total.queries
    sections += [_unsound(t, queries) for t, s in comparison.scores().items() if not s.is_sound]
    sections.append(map(_omission, comparison.omissions))
    return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


def score_table(scores: Mapping[str, Score]) -> list[list[str]]:
    """Return a row of headings, and one of figures for each test."""
    return _table(scores, _COLUMNS)


def tally_table(tallies: Mapping[str, Tally]) -> list[list[str]]:
    return _table(tallies, _TALLY_COLUMNS)


def _table(
    records: Mapping[str, _Record], columns: Mapping[str, Callable[[_Record], object]]
) -> list[list[str]]:
    rows = [[test, *(str(get(r)) for get in columns.values())] for test, r in records.items()]
    return [["test", *columns], *rows]


def summary(score: Score) -> str:
    """Return the sizes of a suite, which are the same in every test's score."""
    tally = score.traced
    untraced = f", {tally.unscored} not traced" if tally.unscored else ""
    return (
        f"{tally.queries} queries, {tally.dependences} with a conflict{untraced}; "
        f"{tally.known_distances} known distances; "
        f"{score.loops} loops, {score.scheduled_loops} scheduled"
    )


def _suite(suite: Suite, scores: Mapping[str, Score]) -> Iterator[str]:
    exact = scores["exact"]
    yield f"{suite.name}: {summary(exact)}"
    yield from _aligned(score_table(scores))
    if 0 < exact.common.queries < exact.traced.queries:
        yield f"on the {exact.common.queries} queries that every test takes:"
        yield from _aligned(tally_table({test: score.common for test, score in scores.items()}))
    is_settled = all(row.traced.is_complete or row.traced.state == "none" for row in suite.queries)
    if not is_settled:
        proved = exact.against_exact.queries - exact.against_exact.unscored
        yield f"against exact, on the {proved} queries where it is exact:"
        yield from _aligned(tally_table({test: s.against_exact for test, s in scores.items()}))


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *figures in rows:
        yield "  ".join(["", name.ljust(first), *map(str.rjust, figures, widths)])


def _unsound(test: str, rows: Sequence[QueryRow]) -> Iterator[str]:
    faults = []
    for row in rows:
        grades = {grade(row.replies[test].answer, truth) for truth in (row.traced, row.by_exact)}
        if grades & {"missed", "wrong distance"}:
            fault = "misses" if "missed" in grades else "gives wrong distances for"
            faults.append(
                f"  {row.source.location}: {fault} the {row.kind} dependence "
                f"to line {row.sink.location.line} at depth {row.depth}"
            )
    yield f"{test} is unsound:"
    yield from faults[:_MOST_FAULTS]
    if len(faults) > _MOST_FAULTS:
        yield f"  and {len(faults) - _MOST_FAULTS} more"


def _omission(omission: Omission) -> str:
    place = f"{omission.location}: " if omission.location else ""
    return f"{place}{omission.what}: {omission.reason}"
