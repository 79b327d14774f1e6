"""Which conditions are always true, or always false."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeAlias

from polyaffine.ir.nodes import Op, Value
from polyaffine.ir.table import OpTable
from polyaffine.memory.aliasing import Aliasing
from polyaffine.memory.origins import origin

#: The values that a condition may take.
_Truths: TypeAlias = frozenset[bool]

_EITHER = frozenset({False, True})
_CONNECTIVES = {
    "arith.ori": operator.or_,
    "arith.andi": operator.and_,
    "arith.xori": operator.xor,
}


class Conditions:
    """Propagates `i1` constants through logic, branches, loops and dealloc ops.

    The sets are the least fixed point, so ownership that enters a loop as false, and is only ever
    handed on, is known to stay false.
    """

    def __init__(self, aliasing: Aliasing, table: OpTable) -> None:
        self._aliasing = aliasing
        self._table = table
        self._truths: dict[Value, _Truths] = {}

    def constant(self, condition: Value) -> bool | None:
        """Return the one value that `condition` can take, or None."""
        if condition not in self._truths:
            self._solve(condition)
        truths = self._truths[condition]
        return True in truths if len(truths) == 1 else None

    def _solve(self, condition: Value) -> None:
        readers: dict[Value, list[Value]] = defaultdict(list)
        unsolved = [condition]
        self._truths[condition] = frozenset()
        for value in unsolved:
            for source in self._inputs(value):
                readers[source].append(value)
                if source not in self._truths:
                    self._truths[source] = frozenset()
                    unsolved.append(source)
        while unsolved:
            value = unsolved.pop()
            truths = self._evaluate(value)
            if truths != self._truths[value]:
                self._truths[value] = truths
                unsolved.extend(readers[value])

    def _inputs(self, value: Value) -> Sequence[Value]:
        op = value.op
        if op and op.name == "bufferization.dealloc":
            return op.group("conditions")
        if op and (op.name in _CONNECTIVES or op.name == "arith.select"):
            return op.operands
        step = origin(value, self._table)
        return step.sources if step.kind == "choice" else ()

    def _evaluate(self, value: Value) -> _Truths:
        op = value.op
        inputs = [self._truths[source] for source in self._inputs(value)]
        if op and op.name == "bufferization.dealloc":
            return self._ownership(op, op.group("retained")[value.index], inputs)
        if op and op.name in _CONNECTIVES:
            return _combine(_CONNECTIVES[op.name], *inputs)
        if op and op.name == "arith.select":
            inputs = [inputs[1 if taken else 2] for taken in inputs[0]]
            return frozenset().union(*inputs)
        if op and op.name == "arith.constant" and isinstance(op.attributes.get("value"), int):
            return frozenset({bool(op.attributes["value"])})
        return frozenset().union(*inputs) if inputs else _EITHER

    def _ownership(self, dealloc: Op, retained: Value, conditions: list[_Truths]) -> _Truths:
        owned = frozenset({False})
        for entry, truths in zip(dealloc.group("memrefs"), conditions, strict=True):
            answer = self._aliasing.query(entry, retained).answer
            if answer != "no":
                term = truths if answer == "must" else truths | {False}
                owned = _combine(operator.or_, owned, term)
        return owned


def _combine(connective: Callable[[bool, bool], bool], left: _Truths, right: _Truths) -> _Truths:
    return frozenset(connective(a, b) for a in left for b in right)
