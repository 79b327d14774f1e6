"""The vector ops that touch no memory and do not work lane by lane."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from typing import Any

from polyaffine.ir.nodes import Op
from polyaffine.ir.types import Type
from polyaffine.precision.interpreter.buffers import dense_strides
from polyaffine.precision.interpreter.combiners import combiner
from polyaffine.precision.interpreter.numbers import static_shape
from polyaffine.precision.interpreter.scope import Scope, Semantics, producing, pure


def _points(type: Type) -> Iterator[tuple[int, ...]]:
    return product(*map(range, static_shape(type)))


def _as_lanes(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _broadcast(op: Op, source: Any) -> tuple[Any, ...]:
    shape = static_shape(op.operands[0].type)
    lanes = dict(zip(_points(op.operands[0].type), _as_lanes(source), strict=True))
    return tuple(
        lanes[tuple(i % size for i, size in zip(p[len(p) - len(shape) :], shape, strict=True))]
        for p in _points(op.results[0].type)
    )


def _mask(op: Op, sizes: Sequence[int]) -> tuple[int, ...]:
    points = _points(op.results[0].type)
    return tuple(-all(i < size for i, size in zip(p, sizes, strict=False)) for p in points)


def _part(op: Op, scope: Scope, type: Type) -> slice:
    """Return the lanes of a vector of `type` that an extract or an insert names."""
    position = scope.read(op.mixed("static_position", "dynamic_position"))
    strides = dense_strides((1, *static_shape(type)))
    start = sum(i * stride for i, stride in zip(position, strides[1:], strict=False))
    return slice(start, start + strides[len(position)])


def _extract(op: Op, scope: Scope) -> list[Any]:
    lanes = scope.values[op.operands[0]][_part(op, scope, op.operands[0].type)]
    return [lanes if op.results[0].type.kind == "vector" else lanes[0]]


def _insert(op: Op, scope: Scope) -> list[Any]:
    value, lanes = scope.read(op.operands[:2])
    part = _part(op, scope, op.results[0].type)
    return [lanes[: part.start] + _as_lanes(value) + lanes[part.stop :]]


def _reduction(op: Op, lanes: tuple[Any, ...], *initial: Any) -> Any:
    kind, type = re.findall(r"\w+", op.attributes["kind"].text)[-1], op.results[0].type
    if kind in ("add", "mul", "and", "or", "xor"):
        kind += "i" if type.is_integral else "f"
    return reduce(combiner(kind, type), initial + lanes)


def _print(op: Op, scope: Scope) -> list[Any]:
    scope.run.printed.extend(scope.read(op.operands))
    return []


SEMANTICS: dict[str, Semantics] = {
    "vector.broadcast": pure(_broadcast),
    "vector.splat": pure(_broadcast),
    "vector.shape_cast": pure(lambda op, lanes: lanes),
    "vector.from_elements": pure(lambda op, *lanes: lanes),
    "vector.step": pure(lambda op: tuple(i for (i,) in _points(op.results[0].type))),
    "vector.create_mask": pure(lambda op, *sizes: _mask(op, sizes)),
    "vector.constant_mask": pure(lambda op: _mask(op, op.attributes["mask_dim_sizes"])),
    "vector.extract": producing(_extract),
    "vector.insert": producing(_insert),
    "vector.reduction": pure(_reduction),
    "vector.print": producing(_print),
}
