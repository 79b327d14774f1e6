"""Whether knowing more about a loop's memory accesses could lower its II."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from polyaffine.dependence.dependences import Dependence
from polyaffine.dependence.edges import Edge as OpEdge
from polyaffine.dependence.pairs import gaps
from polyaffine.model.nests import Loop
from polyaffine.model.terms import atoms_behind
from polyaffine.schedule.bounds import Bounds
from polyaffine.schedule.problem import Problem


def hints(loop: Loop, problem: Problem, bounds: Bounds, origins: Sequence[OpEdge]) -> Iterator[str]:
    """Yield what may stand behind the recurrence bound. `origins` match the problem's edges."""
    if bounds.critical is None or bounds.rec_mii <= bounds.res_mii:
        return
    doubts = [_doubt(loop, edge.dependence) if edge.dependence else "" for edge in origins]
    doubted = list(zip(problem.edges, doubts, strict=True))
    certain = [edge for edge, doubt in doubted if not doubt]
    floor = Bounds.of(replace(problem, edges=certain)).mii if any(doubts) else bounds.mii
    if floor == bounds.mii:
        yield "no inexact edge or parameter causes this bound, so --assume would not lower it"
        return
    critical = {edge[:3] for edge in bounds.critical.edges}
    named = [doubt for edge, doubt in doubted if doubt and edge[:3] in critical]
    yield from dict.fromkeys(named or filter(None, doubts))
    yield f"without the edges that are inexact or depend on parameters, II could fall to {floor}"


def _doubt(loop: Loop, dependence: Dependence) -> str:
    """Return why the dependence may be absent or longer in the user's runs, or nothing."""
    source, sink = dependence.source, dependence.sink
    lines = f"line {source.site.location.line} to line {sink.site.location.line}"
    edge = f"the {dependence.kind} edge from {lines}"
    if not dependence.exact:
        return f"{edge} is inexact: {_why_inexact(dependence)}"
    around = loop.scope.guards
    guards = (guard for guard in source.scope.guards + sink.scope.guards if guard not in around)
    tested = (form for guard in guards for form in guard.forms())
    atoms = atoms_behind([*(gaps(source, sink, dependence.twins) or ()), *tested])
    names = sorted({atom.name for atom in atoms if atom.kind == "input"})
    return f"{edge} depends on {' and '.join(names)}: --assume could lengthen it" if names else ""


def _why_inexact(dependence: Dependence) -> str:
    source, sink = dependence.source, dependence.sink
    if reason := dependence.failure or source.reason or sink.reason:
        return reason
    if source.buffer is not sink.buffer:
        return f"{source.buffer.name} and {sink.buffer.name} may be the same memory"
    return f"it is not known which elements of {source.buffer.name} are touched, or when"
