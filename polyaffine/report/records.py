"""The verdicts on one file, as plain data that can be pickled."""

from __future__ import annotations

from typing import NamedTuple

from polyaffine.analysis.parallelism import Decision
from polyaffine.dependence.witnesses import Witness
from polyaffine.ir.loops import induction_variables
from polyaffine.ir.nodes import Op
from polyaffine.ir.source import Diagnostic, Location
from polyaffine.model.nests import Loop, function_name


class Accumulator(NamedTuple):
    """A carried value or a buffer that a reduction combines into, and the arith op it uses."""

    name: str
    combiner: str


class LoopReport(NamedTuple):
    location: Location
    function: str | None
    op: str
    variables: tuple[str, ...]
    title: str
    verdict: str
    reason: str
    witness: Witness | None
    parallel_when: str | None
    #: For `unknown`, the name and place of the op that is in the way.
    blocker: tuple[str, Location] | None
    reductions: tuple[Accumulator, ...]
    private: tuple[str, ...]
    #: If it was asked for and has a formula, how often the body runs in one call of the function.
    trip_count: str | None = None


class Work(NamedTuple):
    """The iterations of a function's innermost loops, as formulas. None is not known."""

    file: str
    function: str | None
    #: Those that are within a parallel loop.
    parallel: str | None
    total: str | None
    #: `parallel` over `total`, if that is a number.
    fraction: float | None


class Report(NamedTuple):
    """If the file could not be analysed, `error` says why and there are no loops."""

    file: str
    loops: tuple[LoopReport, ...] = ()
    assumptions: tuple[str, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()
    error: Diagnostic | None = None
    work: tuple[Work, ...] = ()


def variable_names(loop: Op) -> tuple[str, ...]:
    return tuple(value.label for value in induction_variables(loop))


def title(loop: Op) -> str:
    """Return a loop's name, such as `affine.for %i in @f`, or `for loop i of f` in Python."""
    names, function = ", ".join(variable_names(loop)), function_name(loop)
    noun, owner = ("", "in @") if loop.label == loop.name else (" loop", "of ")
    return f"{loop.label}{noun} {names}".rstrip() + (f" {owner}{function}" if function else "")


def accumulators(decision: Decision) -> tuple[Accumulator, ...]:
    return tuple(dict.fromkeys(Accumulator(r.accumulator, r.combiner) for r in decision.reductions))


def loop_report(loop: Loop, decision: Decision) -> LoopReport:
    blocker, condition = decision.blocker, decision.condition
    return LoopReport(
        loop.op.location,
        function_name(loop.op),
        loop.op.label,
        variable_names(loop.op),
        title(loop.op),
        decision.verdict,
        decision.reason,
        decision.witness,
        condition.formula if condition else None,
        (blocker.label, blocker.location) if blocker else None,
        accumulators(decision),
        tuple(private.buffer.name for private in decision.private),
    )
