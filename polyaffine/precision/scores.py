"""The score of each test, which is a count of rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from polyaffine.precision.interface import Answer, overlap
from polyaffine.precision.results import Omission, QueryRow, Suite, Truth

Grade = Literal["right", "false", "missed", "wrong distance", "not seen", "unscored"]


def grade(answer: Answer, truth: Truth) -> Grade:
    """Return how `answer` fares. Any answer but `independent` counts as a dependence."""
    if truth.state == "unknown":
        return "unscored"
    if answer.outcome == "independent":
        return "missed" if truth.state == "conflict" else "right"
    if truth.state != "conflict":
        return "false" if truth.state == "none" else "not seen"
    if answer.distances and truth.distances:
        covered = tuple(map(overlap, answer.distances, truth.distances))
        return "right" if covered == truth.distances else "wrong distance"
    return "right"


@dataclass(frozen=True)
class Tally:
    """One test's answers to some queries, against one kind of truth."""

    queries: int
    #: The queries that have a conflict.
    dependences: int
    false_dependences: int
    missed_dependences: int
    #: The dependences that it reports, and that a run with other inputs might show.
    not_seen: int
    #: The queries that there is no truth for.
    unscored: int
    inapplicable: int
    #: The carried dependences whose distances are all known, and those it gives the very bounds of.
    known_distances: int
    exact_distances: int
    #: The dependences that have a distance outside the bounds that it gives.
    wrong_distances: int
    seconds: float

    @staticmethod
    def of(rows: Sequence[QueryRow], test: str, truth: Callable[[QueryRow], Truth]) -> Tally:
        cases = [(row.replies[test].answer, truth(row), row.loop) for row in rows]
        grades = Counter(grade(answer, known) for answer, known, _ in cases)
        distances = [a.distances == t.distances for a, t, loop in cases if loop and t.is_complete]
        return Tally(
            queries=len(rows),
            dependences=sum(known.state == "conflict" for _, known, _ in cases),
            false_dependences=grades["false"],
            missed_dependences=grades["missed"],
            not_seen=grades["not seen"],
            unscored=grades["unscored"],
            inapplicable=sum(answer.outcome == "inapplicable" for answer, _, _ in cases),
            known_distances=len(distances),
            exact_distances=sum(distances),
            wrong_distances=grades["wrong distance"],
            seconds=sum(row.replies[test].seconds for row in rows),
        )


@dataclass(frozen=True)
class Score:
    #: All queries, against the run and against the exact test.
    traced: Tally
    against_exact: Tally
    #: The queries that every test takes, against the run.
    common: Tally
    loops: int
    parallel_loops: int
    #: The loops that it finds parallel, though the run showed a conflict between iterations.
    wrongly_parallel_loops: int
    #: The number of innermost loops, and the sum of their initiation intervals on its graph.
    scheduled_loops: int
    total_ii: int

    @staticmethod
    def of(suite: Suite, test: str) -> Score:
        rows = suite.queries
        parallel = [row for row in suite.loops if row.parallel[test]]
        intervals = [row.ii[test] for row in suite.loops if row.ii]
        return Score(
            traced=Tally.of(rows, test, lambda row: row.traced),
            against_exact=Tally.of(rows, test, lambda row: row.by_exact),
            common=Tally.of(list(filter(_is_taken_by_all, rows)), test, lambda row: row.traced),
            loops=len(suite.loops),
            parallel_loops=len(parallel),
            wrongly_parallel_loops=sum(row.has_conflict for row in parallel),
            scheduled_loops=len(intervals),
            total_ii=sum(intervals),
        )

    @property
    def is_sound(self) -> bool:
        """False if it missed a dependence, or a distance, that the run or the exact test shows."""
        tallies = (self.traced, self.against_exact)
        return not any(tally.missed_dependences or tally.wrong_distances for tally in tallies)


def _is_taken_by_all(row: QueryRow) -> bool:
    return all(reply.answer.outcome != "inapplicable" for reply in row.replies.values())


@dataclass
class Comparison:
    #: The names of the tests that took part.
    tests: list[str]
    suites: list[Suite] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)

    @property
    def total(self) -> Suite:
        """All the suites as one."""
        queries = [row for suite in self.suites for row in suite.queries]
        return Suite("total", queries, [row for suite in self.suites for row in suite.loops])

    def scores(self, suite: Suite | None = None) -> dict[str, Score]:
        """Return each test's score on `suite`, or on all suites."""
        scored = suite or self.total
        return {test: Score.of(scored, test) for test in self.tests}
