"""Chooses the plane in which a loop's iterations are drawn, and asks for a window of it.

The axes are two directly nested dimensions, or one alone. What is outside them is fixed, and a
point stands for all that is inside it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from polyaffine.dependence.graph import Graph
from polyaffine.dependence.twins import Twins
from polyaffine.dependence.witnesses import Witness
from polyaffine.model.nests import Dimension, Loop
from polyaffine.model.systems import System
from polyaffine.model.terms import Atom, Condition, Form, all_of, at_least, equal
from polyaffine.report.html.links import Link
from polyaffine.report.html.windows import LENGTH, SIDE, Question

_MOST_WISHES = 12


class Plane(NamedTuple):
    loop: Loop
    axes: tuple[Dimension, ...]

    @classmethod
    def of(cls, loop: Loop, links: Sequence[Link], focus: Link | None) -> Plane:
        """Return a plane that holds `focus`, and as many of `links` as it can."""
        own = focus.carrier if focus and focus.carrier else loop.dimensions[0]
        depth = len(own.around.dimensions)
        scopes = (loop.body, *(access.scope for access in loop.accesses))
        inner = dict.fromkeys(d for scope in scopes for d in scope.dimensions[depth + 1 :][:1])
        fitting = [d for d in inner if _repeats(d) and (focus is None or focus.is_inside(d))]
        if fitting:
            fullest = max(fitting, key=lambda d: sum(link.is_inside(d) for link in links))
            return cls(loop, (own, fullest))
        return cls(loop, (*filter(_repeats, own.around.dimensions[-1:]), own))

    @property
    def depth(self) -> int:
        """The number of dimensions around it."""
        return len(self.axes[0].around.dimensions)

    @property
    def domain(self) -> Condition:
        return self.loop.function.context & _domain(self.axes[-1])

    def shows(self, link: Link) -> bool:
        """Return whether `link` joins different points."""
        return link.carrier in self.axes and link.is_inside(self.axes[-1])

    def fixed(self, graph: Graph, links: Sequence[Link]) -> list[Atom]:
        """Return the parameters and outer iterations that the points and `links` depend on."""
        conditions = dict.fromkeys((self.domain, *(link.condition for link in links)))
        atoms = {atom for part in conditions for atom in System(part, graph.operations).atoms}
        outer = (atom for atom in atoms if atom.level <= self.depth and atom.kind != "affine")
        return sorted(outer, key=lambda atom: (atom.level, atom.number))

    def question(
        self, graph: Graph, links: Sequence[Link], focus: Link | None, witness: Witness | None
    ) -> Question:
        """Return the question whose anchors are a pair of `focus`: `witness`, if there is one."""
        axes = tuple(dimension.atom.form for dimension in self.axes)

        def sink(link: Link) -> tuple[Form, ...]:
            return tuple(map(graph.twins(link.depth).form, axes))

        anchoring, anchors = self.domain, [axes]
        if focus:
            twins = graph.twins(focus.depth)
            anchoring &= twins.condition(self.domain) & focus.condition
            anchoring &= all_of(_iterations(focus, witness, twins) if witness else ())
            anchors.append(sink(focus))
        return Question(
            self.domain,
            axes,
            tuple(atom.form for atom in self.fixed(graph, links)),
            anchoring,
            tuple(anchors),
            tuple(self._wishes(links))[:_MOST_WISHES],
            tuple((link.condition, sink(link)) for link in links),
        )

    def _wishes(self, links: Sequence[Link]) -> Iterator[Condition]:
        """Yield that the axes are long enough to fill a window, and that inner loops do run."""
        scopes = (scope for link in links for scope in link.scopes)
        inner = (d for scope in scopes for d in scope.dimensions[self.depth :])
        side = SIDE if len(self.axes) > 1 else LENGTH
        for dimension in dict.fromkeys((*self.axes, *inner)):
            if dimension.is_counted and not _has_constant_bounds(dimension):
                iteration = dimension.iteration(self.loop.function.algebra)
                for count in (side, 2) if dimension in self.axes else (2,):
                    reached = _domain(dimension) & at_least(iteration, count - 1)
                    yield Twins(self.depth).condition(reached)


def _iterations(link: Link, witness: Witness, twins: Twins) -> Iterator[Condition]:
    """Yield that the source and the sink of `link` are those of `witness`."""
    sources, sinks = ([d.atom.form for d in s.dimensions if d.is_counted] for s in link.scopes)
    yield from map(equal, sources, witness.source.iteration.values())
    yield from map(equal, map(twins.form, sinks), witness.sink.iteration.values())


def _domain(dimension: Dimension) -> Condition:
    return dimension.around.domain & dimension.domain


def _has_constant_bounds(dimension: Dimension) -> bool:
    return not any(form.terms for form in (*dimension.lowers, *dimension.uppers, dimension.step))


def _repeats(dimension: Dimension) -> bool:
    """Return whether it is a counted loop that may have a second iteration."""
    spans = (upper - lower for lower in dimension.lowers for upper in dimension.uppers)
    return dimension.is_counted and not any((s - dimension.step).is_within(None, 0) for s in spans)
