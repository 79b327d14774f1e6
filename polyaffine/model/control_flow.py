"""The order of the blocks of a region, and the conditions of a branch's regions."""

from __future__ import annotations

from polyaffine.ir.nodes import Block, Op, Region
from polyaffine.model.frames import Frame
from polyaffine.model.terms import TRUE, Condition, any_of, equal


def block_order(region: Region) -> tuple[list[Block], bool]:
    """Return the blocks, each after those that dominate it, and whether they form a cycle."""
    finished: dict[Block, None] = {}
    path = {region.blocks[0]: iter(_successors(region.blocks[0]))}
    has_cycle = False
    while path:
        block = next(reversed(path))
        successor = next(path[block], None)
        if successor is None:
            del path[block]
            finished[block] = None
        elif successor in path:
            has_cycle = True
        elif successor not in finished:
            path[successor] = iter(_successors(successor))
    unreached = [block for block in region.blocks if block not in finished]
    # An opaque op may have jumps that we cannot see.
    return [*reversed(finished), *unreached], has_cycle or bool(unreached)


def _successors(block: Block) -> list[Block]:
    return [successor.block for op in block.ops[-1:] for successor in reversed(op.successors)]


def region_conditions(op: Op, frame: Frame) -> list[Condition] | None:
    """Return when each region of `op` runs, or None if it may run one more than once."""
    if op.name == "scf.if":
        taken = frame.condition(op.operands[0])
        return [taken, ~taken]
    if op.name == "affine.if":
        taken = frame.algebra.holds(op.attributes["condition"], frame.forms(op.operands))
        return [taken, ~taken]
    if op.name == "scf.index_switch":
        cases = [equal(frame.form(op.operands[0]), case) for case in op.attributes["cases"]]
        return [~any_of(cases), *cases]
    if op.name in ("scf.execute_region", "memref.alloca_scope", "scf.forall.in_parallel"):
        return [TRUE]
    return None
