"""Finds the aliases of a memref among many, without asking about every pair."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import count

from polyaffine.ir.nodes import Value
from polyaffine.memory.aliasing import Aliasing
from polyaffine.memory.buffers import Buffer


class Memrefs:
    """An ordered set of memrefs, filed under the buffers that each may be.

    Two that can only be fresh allocations, and have none in common, need no query.
    """

    def __init__(self, aliasing: Aliasing, memrefs: Iterable[Value] = ()) -> None:
        self._aliasing = aliasing
        self._numbers = count()
        self._order: dict[Value, int] = {}
        self._by_buffer: dict[Buffer, set[Value]] = defaultdict(set)
        #: Those that may be something other than a fresh allocation.
        self._open: set[Value] = set()
        for memref in memrefs:
            self.add(memref)

    def __contains__(self, memref: Value) -> bool:
        return memref in self._order

    def add(self, memref: Value) -> None:
        self._order.setdefault(memref, next(self._numbers))
        for buffer in self._aliasing.roots(memref):
            self._by_buffer[buffer].add(memref)
        if self._is_open(memref):
            self._open.add(memref)

    def remove(self, memref: Value) -> None:
        del self._order[memref]
        for buffer in self._aliasing.roots(memref):
            self._by_buffer[buffer].discard(memref)
        self._open.discard(memref)

    def in_order(self, members: Iterable[Value]) -> list[Value]:
        return sorted(members, key=self._order.__getitem__)

    def twin(self, memref: Value) -> Value | None:
        """Return the first member that must alias `memref`."""
        members = self.in_order(self._sharing(memref))
        return next((m for m in members if self._aliasing.query(m, memref).answer == "must"), None)

    def aliases(self, memref: Value) -> dict[Value, str]:
        """Return the members that `must` or `may` alias `memref`, in order, with that answer."""
        members = self._order if self._is_open(memref) else self._sharing(memref) | self._open
        answers = ((m, self._aliasing.query(memref, m).answer) for m in self.in_order(members))
        return {member: answer for member, answer in answers if answer != "no"}

    def _is_open(self, memref: Value) -> bool:
        return not all(map(self._aliasing.is_new, self._aliasing.roots(memref)))

    def _sharing(self, memref: Value) -> set[Value]:
        return set().union(*(self._by_buffer[buffer] for buffer in self._aliasing.roots(memref)))
