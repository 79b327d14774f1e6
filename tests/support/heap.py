"""Runs a program for what it allocates and frees, by the definition of `bufferization.dealloc`.

A memref is the name of its allocation. MLIR's own lowering is no judge: it skips an entry after an
earlier alias even if that alias's condition is false.
"""

import operator
from collections import Counter
from itertools import product

from polyaffine.ir.symbols import callee, definitions

_BINARY = {
    "arith.ori": operator.or_,
    "arith.andi": operator.and_,
    "arith.xori": operator.xor,
    "arith.addi": operator.add,
    "arith.cmpi": operator.lt,  # The programs use no other predicate.
}
_VIEWS = ("memref.subview", "memref.cast", "memref.extract_strided_metadata")


def every_input(module, trips=(0, 1, 3)):
    """Yield arguments for `@f`: all conditions, and all aliasing among arguments and with `@g`."""
    types = [value.type for value in definitions(module.units[0])["f"].body.arguments]
    buffers = iter(range(len(types)))
    choices = [
        ["@g", *(f"argument {k}" for k in range(next(buffers) + 1))]
        if type_.kind == "memref"
        else (trips if type_.kind == "index" else (False, True))
        for type_ in types
    ]
    return product(*choices)


class Run:
    """One call of `@f`. `watch(op, values)` is called before each op."""

    def __init__(self, module, arguments, watch=None):
        self.allocated = Counter()
        self.freed = Counter()
        #: Each buffer that is written to, with how often it had been freed by then.
        self.uses = []
        self._slots = {}
        self._watch = watch
        self.results = self._region(definitions(module.units[0])["f"].regions[0], arguments, {})

    def _region(self, region, arguments, values):
        block = region.blocks[0] if region.blocks else None
        while block:
            values.update(zip(block.arguments, arguments, strict=True))
            for op in block.ops:
                if self._watch:
                    self._watch(op, values)
                if op is not block.terminator:
                    results = self._op(op, [values[operand] for operand in op.operands], values)
                    values.update(zip(op.results, results, strict=True))
            end = block.terminator
            if not (end and end.successors):
                return [values[operand] for operand in block.yielded]
            is_second = end.name == "cf.cond_br" and not values[end.operands[0]]
            block, passed = end.successors[is_second]
            arguments = [values[operand] for operand in passed]
        return []

    def _op(self, op, operands, values):
        if op.name in _BINARY:
            return [_BINARY[op.name](*operands)]
        if op.name in _VIEWS:
            return operands[:1] * len(op.results)
        if op.regions:
            return self._control(op, operands, values)
        match op.name:
            case "arith.constant":
                return [op.attributes["value"]]
            case "arith.select":
                return [operands[1] if operands[0] else operands[2]]
            case "func.call":
                return self._region(callee(op).regions[0], operands, {})
            case "memref.get_global":
                return ["@" + op.attributes["name"].path[0]]
            case "memref.load":
                return [self._slots[operands[0]]]
        return self._effect(op, operands)

    def _control(self, op, operands, values):
        if op.name == "scf.if":
            return self._region(op.regions[not operands[0]], [], values)
        if op.name == "scf.for":
            carried = operands[3:]
            for index in range(*operands[:3]):
                carried = self._region(op.regions[0], [index, *carried], values)
            return carried
        assert op.name == "scf.while"
        while True:
            more, *passed = self._region(op.regions[0], operands, values)
            if not more:
                return passed
            operands = self._region(op.regions[1], passed, values)

    def _effect(self, op, operands):
        match op.name:
            case "memref.alloc" | "memref.alloca" | "bufferization.clone":
                site = (op.name, op.attributes.get("site"))
                self.allocated[site] += 1
                return [(site, self.allocated[site])]
            case "memref.store":
                self._slots[operands[1]] = operands[0]
                self.uses.append((operands[1], self.freed[operands[1]]))
                return []
            case "memref.dealloc":
                self.freed.update(operands)
                return []
        assert op.name == "bufferization.dealloc", op
        count = (len(operands) - len(op.results)) // 2
        entries, conditions, retained = operands[:count], operands[count:], operands[2 * count :]
        owned = {entry for entry, holds in zip(entries, conditions, strict=False) if holds}
        self.freed.update(owned - set(retained))
        return [buffer in owned for buffer in retained]


def assert_same_frees(original, rewritten, trips=(0, 1, 3)):
    """Check that for every input the same buffers are freed as often, with the same results.

    An allocation may vanish, together with its free.
    """
    for arguments in every_input(original, trips):
        before, after = Run(original, arguments), Run(rewritten, arguments)
        vanished = before.allocated.keys() - after.allocated.keys()
        expected = {buffer: n for buffer, n in before.freed.items() if buffer[0] not in vanished}
        context = f"{arguments}\n{original}\nbecame\n{rewritten}"
        assert after.freed == expected, context
        assert (after.results, after.uses) == (before.results, before.uses), context
