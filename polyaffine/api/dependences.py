"""A dependence, as users hold it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from polyaffine.dependence import dependences
from polyaffine.dependence.witnesses import Witness
from polyaffine.ir.nodes import Op

if TYPE_CHECKING:
    import islpy as isl


class Dependence:
    """Instances of `sink` that must follow instances of `source`, at one loop depth."""

    def __init__(self, dependence: dependences.Dependence) -> None:
        self._dependence = dependence
        #: The op that accesses memory first, and the one that follows. Either may be in a callee.
        self.source: Op = dependence.source.op
        self.sink: Op = dependence.sink.op
        #: `flow`, `anti`, `output`, `lifetime` or `unknown`.
        self.kind: str = dependence.kind
        #: The loop that carries it, or None if it is within one iteration.
        self.carrier: Op | None = dependence.carrier
        self.buffer: str = dependence.buffer_name

    @property
    def relation(self) -> isl.Map:
        """The map from the source's induction variables to the sink's."""
        return self._dependence.relation

    @property
    def exact(self) -> bool:
        """Whether every pair in `relation` conflicts. No pair that conflicts is ever left out."""
        return self._dependence.exact

    @property
    def distance(self) -> tuple[int | None, ...]:
        """For each common loop, the sink's variable minus the source's. None if that varies."""
        return self._dependence.distance

    @property
    def distance_range(self) -> tuple[tuple[int | None, int | None], ...]:
        """For each common loop, the least and the greatest distance. None is unbounded."""
        return self._dependence.distance_range

    @property
    def direction(self) -> tuple[str, ...]:
        """For each common loop, one of `<`, `<=`, `=`, `>=`, `>` and `*`: source against sink."""
        return self._dependence.direction

    @property
    def witness(self) -> Witness | None:
        """The smallest concrete conflict, if the function's inputs can be shown to produce one."""
        return self._dependence.witness

    def __repr__(self) -> str:
        lines = f"line {self.source.location.line} -> line {self.sink.location.line}"
        return f"<Dependence {self.kind} on {self.buffer}, {lines}, distance {self.distance}>"
