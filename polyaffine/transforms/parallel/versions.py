"""The run-time test of the condition under which a loop is parallel."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import islpy as isl

from polyaffine.analysis.conditions import ParallelWhen
from polyaffine.ir.nodes import Value
from polyaffine.transforms.parallel.code import Code, Obstacle

#: What arith calls the operations of isl's expressions.
_LOGIC = {"and": "andi", "and_then": "andi", "or": "ori", "or_else": "ori"}
_COMPARISONS = {"eq": "eq", "le": "sle", "lt": "slt", "ge": "sge", "gt": "sgt"}
#: isl divides by positive constants only, so none of these can trap.
_ARITHMETIC = {
    "add": "addi", "sub": "subi", "mul": "muli", "min": "minsi", "max": "maxsi", "div": "divsi",
    "pdiv_q": "divsi", "fdiv_q": "floordivsi", "pdiv_r": "remsi", "zdiv_r": "remsi",
}  # fmt: skip
_LARGEST_INDEX = 2**63 - 1


class _Term(NamedTuple):
    """A parameter, a constant, or an operation on `operands`."""

    kind: str
    operands: tuple[_Term, ...] = ()
    leaf: str | int = 0

    def parts(self) -> list[_Term]:
        return [self, *(part for operand in self.operands for part in operand.parts())]

    def magnitude(self, limit: int) -> int:
        """Return a bound on it and on its parts, if no parameter exceeds `limit` either way."""
        if not self.operands:
            return abs(self.leaf) if isinstance(self.leaf, int) else limit
        left, right = (operand.magnitude(limit) for operand in self.operands)
        if self.kind in ("addi", "subi"):
            return left + right
        return max(left, right, left * right if self.kind == "muli" else 0)


def _term(expr: isl.AstExpr) -> _Term:
    form = isl.ast_expr_type(expr.get_type()).name
    if form == "id":
        return _Term("parameter", leaf=expr.get_id().get_name())
    if form == "int":
        return _Term("constant", leaf=expr.get_val().to_python())
    kind = isl.ast_expr_op_type(expr.get_op_type()).name.rstrip("_")
    operands = [_term(expr.get_op_arg(k)) for k in range(expr.get_op_n_arg())]
    if kind == "minus":
        return _Term("subi", (_Term("constant"), *operands))
    name = _LOGIC.get(kind) or _COMPARISONS.get(kind) or _ARITHMETIC.get(kind)
    if name is None:
        raise Obstacle("its condition is of a form that cannot be tested")
    if kind in _LOGIC:
        operands = [_as_truth(operand) for operand in operands]
    return reduce(lambda left, right: _Term(name, (left, right)), operands)


def _as_truth(term: _Term) -> _Term:
    """isl writes truth values as the constants 0 and 1."""
    return _Term("sgt", (term, _Term("constant"))) if term.kind == "constant" else term


def _without_overflow(test: _Term) -> _Term:
    """Return `test`, made to fail wherever its arithmetic could wrap. The serial loop then runs."""
    limit = next((2**n for n in range(62, 0, -1) if test.magnitude(2**n) <= _LARGEST_INDEX), None)
    if limit is None:
        raise Obstacle("the numbers in its condition do not fit in an index")
    sums = (part for part in test.parts() if part.kind in ("addi", "subi", "muli"))
    at_risk = {part: None for sum_ in sums for part in sum_.parts() if part.kind == "parameter"}
    for parameter in at_risk:
        above = _Term("sge", (parameter, _Term("constant", leaf=-limit)))
        below = _Term("sle", (parameter, _Term("constant", leaf=limit)))
        test = _Term("andi", (test, _Term("andi", (above, below))))
    return test


class RunTimeTest:
    """Code that gives true only if the parameters meet `condition`."""

    def __init__(self, condition: ParallelWhen) -> None:
        build = isl.AstBuild.from_context(isl.Set.universe(condition.set.get_space()))
        self._test = _without_overflow(_as_truth(_term(build.expr_from_set(condition.set))))
        self._sources: dict[str | int, tuple[Value, int | None]] = {}
        for part in self._test.parts():
            if part.kind == "parameter":
                source = condition.values[str(part.leaf)]
                value, axis = (source, None) if isinstance(source, Value) else source
                if axis is None and not 0 < value.type.width <= 64:
                    raise Obstacle(f"its condition needs {value.label}, which may not fit an index")
                self._sources[part.leaf] = value, axis

    def write(self, code: Code) -> str:
        """Add the test, and return the name of its outcome."""
        names: dict[_Term, str] = {}
        for term in reversed(self._test.parts()):
            if term not in names:
                names[term] = self._write(code, term, [names[part] for part in term.operands])
        return names[self._test]

    def _write(self, code: Code, term: _Term, operands: list[str]) -> str:
        listed = ", ".join(operands)
        if term.kind == "constant":
            return code.index(int(term.leaf))
        if term.kind == "parameter":
            return _write_parameter(code, *self._sources[term.leaf])
        if term.kind in _COMPARISONS.values():
            return code.define("test", f"arith.cmpi {term.kind}, {listed} : index")
        if term.kind in _LOGIC.values():
            return code.define("test", f"arith.{term.kind} {listed} : i1")
        return code.define("term", f"arith.{term.kind} {listed} : index")


def _write_parameter(code: Code, value: Value, axis: int | None) -> str:
    name, type_ = code.name(value), value.type
    if axis is not None:
        return code.define("size", f"{type_.kind}.dim {name}, {code.index(axis)} : {type_}")
    if type_.kind == "index":
        return name
    # The model reads a lone bit as 0 or 1, and wider integers as signed.
    cast = "arith.index_castui" if type_.width == 1 else "arith.index_cast"
    return code.define("parameter", f"{cast} {name} : {type_} to index")
