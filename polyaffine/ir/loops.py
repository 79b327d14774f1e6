"""The parts that the five loop ops have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from polyaffine.ir.nodes import Op, Value

SEQUENTIAL_LOOPS = frozenset({"affine.for", "scf.for"})
LOOPS = SEQUENTIAL_LOOPS | {"affine.parallel", "scf.parallel", "scf.forall"}


class Carried(NamedTuple):
    """One of a loop's `iter_args`."""

    argument: Value
    initial: Value
    yielded: Value
    result: Value


def induction_variables(loop: Op) -> Sequence[Value]:
    if loop.name in SEQUENTIAL_LOOPS:
        return loop.body.arguments[:1]
    shared = len(loop.results) if loop.name == "scf.forall" else 0
    return loop.body.arguments[: len(loop.body.arguments) - shared]


def signed_step(loop: Op) -> Value | None:
    """Return the step that the user wrote, if `loop` stands for one that may count down.

    Such a loop steps by `max(step, -step)`, and its variable is the negative of the user's
    whenever that step is negative.
    """
    magnitude = loop.operands[2].op if "polyaffine.signed_step" in loop.attributes else None
    return magnitude.operands[0] if magnitude and magnitude.name == "arith.maxsi" else None


def carried_values(loop: Op) -> list[Carried]:
    """Return the values that each iteration of `loop` hands to the next."""
    if not loop.results or loop.name not in SEQUENTIAL_LOOPS:
        return []
    initial = loop.operands[-len(loop.results) :]
    parts = zip(loop.body.arguments[1:], initial, loop.body.yielded, loop.results, strict=True)
    return [Carried(*part) for part in parts]
