"""Random programs that pass buffers through branches, selects, loops, calls and memory.

Each has `@f(%A, %B, %p, %q, %r, %n)`: two buffers, three conditions and a trip count.
"""

import os
import random
from itertools import count

from polyaffine.ir.reader import parse
from tests.support.tools import ToolError, mlir_opt, run_tool

T = "memref<4xf32>"
SPLIT = "\n// -----\n"

_PRELUDE = f"""
memref.global @g : {T} = dense<0.0>
memref.global @h : {T} = dense<0.0>
func.func private @make() -> {T} {{
  %m = memref.alloc() {{site = 0}} : {T}
  return %m : {T}
}}
"""
_SHARING = f"""
func.func private @mix(%x: {T}, %y: {T}, %c: i1) -> ({T}, {T}) {{
  %m = func.call @make() : () -> {T}
  %s = arith.select %c, %m, %y : {T}
  return %s, %x : {T}, {T}
}}
"""


def owned_programs(seeds):
    """Return programs as MLIR's ownership pass leaves them."""
    text = SPLIT.join(_Writer(seed, explicit=False).program() for seed in seeds)
    return mlir_opt(text, "--split-input-file", "--ownership-based-buffer-deallocation").split(
        SPLIT
    )


def explicit_programs(seeds):
    """Return programs with dealloc ops on random operands."""
    return [_Writer(seed, explicit=True).program() for seed in seeds]


def alias_checks(module):
    """Return how many pointer comparisons the module's dealloc ops need."""
    deallocs = (op for op in module.walk() if op.name == "bufferization.dealloc")
    sizes = ((len(op.group("memrefs")), len(op.results)) for op in deallocs)
    return sum(entries * (entries - 1) // 2 + entries * retained for entries, retained in sizes)


def alias_checks_after_mlir(text):
    """Return how many MLIR's own simplification leaves, or None if it crashes, as it often does."""
    quick = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"}
    try:
        simplified = run_tool(
            "mlir-opt", "--buffer-deallocation-simplification", text=text, env=quick
        )
    except ToolError as error:
        assert "PLEASE submit a bug report" in str(error)
        return None
    return alias_checks(parse(simplified))


def _typed(values, type_=T):
    return f"{', '.join(values)} : {', '.join([type_] * len(values))}"


class _Writer:
    """Each kind of statement takes the buffers and conditions in scope, and adds to them."""

    def __init__(self, seed, explicit):
        self.random = random.Random(seed)
        self.numbers = count(1)
        self.lines = []
        self.explicit = explicit
        self.simple = [self.alloc] * 3 + [self.select, self.view, self.use, self.get_global]
        self.simple += [self.make]
        self.nested = [self.branch, self.loop]
        if explicit:
            self.simple += [self.dealloc] * 3 + [self.mix, self.store, self.load, self.logic]
            self.nested.append(self.while_loop)

    def program(self):
        buffers, conditions = ["%A", "%B"], ["%p", "%q", "%r"]
        if self.explicit:
            conditions += ["%true", "%false"]
            self.lines += [f"%slot = memref.alloca() : memref<{T}>"]
            self.lines += [f"memref.store %A, %slot[] : memref<{T}>"]
        shapes = [self.diamond, self.cycle] if self.explicit else [self.diamond]
        shapes = self.random.choices(shapes, k=self.random.choice([0, 0, 1, 2]))
        # MLIR's ownership pass crashes on a region's or a call's result that lives across blocks.
        if shapes and not self.explicit:
            self.simple.remove(self.make)
            self.nested.clear()
        self.statements(buffers, conditions, 2)
        for shape in shapes:
            shape(buffers, conditions)
        if self.explicit:
            self.dealloc(buffers, conditions)
        flags = (conditions[5:] + conditions)[:8]
        return "\n".join([
            _PRELUDE + (_SHARING if self.explicit else ""),
            f"func.func @f(%A: {T}, %B: {T}, %p: i1, %q: i1, %r: i1, %n: index)",
            f"    -> ({T}{', i1' * len(flags)}) {{",
            "%c0 = arith.constant 0 : index", "%c1 = arith.constant 1 : index",
            "%true = arith.constant true", "%false = arith.constant false",
            "%one = arith.constant 1.0 : f32",
            *self.lines,
            f"return {self.pick(buffers)[0]}, {', '.join(flags)} : {T}{', i1' * len(flags)}", "}",
        ])  # fmt: skip

    def names(self, number):
        return [f"%v{next(self.numbers)}" for _ in range(number)]

    def pick(self, values, number=1):
        return self.random.choices(values, range(1, len(values) + 1), k=number)

    def define(self, op, number=1):
        names = self.names(number)
        self.lines.append(f"{', '.join(names)} = {op}" if names else op)
        return names

    def statements(self, buffers, conditions, depth):
        for _ in range(self.random.randint(1, 2 + 2 * depth)):
            if depth and self.nested and self.random.random() < 0.3:
                self.random.choice(self.nested)(buffers, conditions, depth - 1)
            else:
                self.random.choice(self.simple)(buffers, conditions)

    def body(self, buffers, conditions, depth, number):
        """Write statements in a scope of their own, and return some of its buffers."""
        buffers = list(buffers)
        self.statements(buffers, list(conditions), depth)
        return self.pick(buffers, number)

    def alloc(self, buffers, _):
        buffers += self.define(f"memref.alloc() {{site = {next(self.numbers)}}} : {T}")

    def get_global(self, buffers, _):
        buffers += self.define(f"memref.get_global @{self.random.choice('gh')} : {T}")

    def view(self, buffers, _):
        buffers += self.define(f"memref.subview {self.pick(buffers)[0]}[0] [4] [1] : {T} to {T}")

    def use(self, buffers, _):
        self.lines.append(f"memref.store %one, {self.pick(buffers)[0]}[%c0] : {T}")

    def select(self, buffers, conditions):
        operands = ", ".join(self.pick(conditions) + self.pick(buffers, 2))
        buffers += self.define(f"arith.select {operands} : {T}")

    def make(self, buffers, _):
        buffers += self.define(f"func.call @make() : () -> {T}")

    def mix(self, buffers, conditions):
        operands = ", ".join(self.pick(buffers, 2) + self.pick(conditions))
        buffers += self.define(f"func.call @mix({operands}) : ({T}, {T}, i1) -> ({T}, {T})", 2)

    def store(self, buffers, _):
        self.lines.append(f"memref.store {self.pick(buffers)[0]}, %slot[] : memref<{T}>")

    def load(self, buffers, _):
        buffers += self.define(f"memref.load %slot[] : memref<{T}>")

    def logic(self, _, conditions):
        op = self.random.choice(["ori", "andi", "xori"])
        conditions += self.define(f"arith.{op} {', '.join(self.pick(conditions, 2))} : i1")

    def dealloc(self, buffers, conditions):
        entries = self.pick(buffers, self.random.randint(1, 4))
        owned = ", ".join(self.random.choices(conditions, k=len(entries)))
        retained = self.pick(buffers, self.random.randrange(4))
        kept = f" retain ({_typed(retained)})" if retained else ""
        op = f"bufferization.dealloc ({_typed(entries)}) if ({owned}){kept}"
        conditions += self.define(op, len(retained))

    def branch(self, buffers, conditions, depth):
        results = self.define(f"scf.if {self.pick(conditions)[0]} -> ({T}, {T}) {{", 2)
        for end in ("} else {", "}"):
            self.lines += [f"scf.yield {_typed(self.body(buffers, conditions, depth, 2))}", end]
        buffers += results

    def loop(self, buffers, conditions, depth):
        index, x, y = self.names(3)
        a, b = self.pick(buffers, 2)
        carried = f"iter_args({x} = {a}, {y} = {b}) -> ({T}, {T})"
        results = self.define(f"scf.for {index} = %c0 to %n step %c1 {carried} {{", 2)
        yielded = self.body([*buffers, x, y], conditions, depth, 2)
        self.lines += [f"scf.yield {_typed(yielded)}", "}"]
        buffers += results

    def advance(self, index):
        """Return the next index, and whether to go on."""
        (following,) = self.define(f"arith.addi {index}, %c1 : index")
        return following, self.define(f"arith.cmpi slt, {index}, %n : index")[0]

    def while_loop(self, buffers, conditions, depth):
        i, x, y, j, u, w = self.names(6)
        a, b = self.pick(buffers, 2)
        types = f"index, {T}, {T}"
        heading = f"scf.while ({i} = %c0, {x} = {a}, {y} = {b}) : ({types}) -> ({types}) {{"
        results = self.define(heading, 3)
        a, b = self.body([*buffers, x, y], conditions, 0, 2)
        following, more = self.advance(i)
        self.lines += [f"scf.condition({more}) {following}, {a}, {b} : {types}", "} do {"]
        self.lines.append(f"^bb0({j}: index, {u}: {T}, {w}: {T}):")
        a, b = self.body([*buffers, u, w], conditions, depth, 2)
        self.lines += [f"scf.yield {j}, {a}, {b} : {types}", "}"]
        buffers += results[1:]

    def diamond(self, buffers, conditions):
        k = next(self.numbers)
        passed = _typed(self.pick(buffers, 2))
        self.lines.append(f"cf.cond_br {self.pick(conditions)[0]}, ^side{k}, ^join{k}({passed})")
        self.lines.append(f"^side{k}:")
        self.lines.append(f"cf.br ^join{k}({_typed(self.body(buffers, conditions, 1, 2))})")
        x, y = self.names(2)
        self.lines.append(f"^join{k}({x}: {T}, {y}: {T}):")
        buffers += [x, y]
        self.statements(buffers, conditions, 1)

    def cycle(self, buffers, conditions):
        k = next(self.numbers)
        i, x, y = self.names(3)
        types = f"index, {T}, {T}"
        self.lines.append(f"cf.br ^again{k}(%c0, {', '.join(self.pick(buffers, 2))} : {types})")
        self.lines.append(f"^again{k}({i}: index, {x}: {T}, {y}: {T}):")
        buffers += [x, y]
        self.statements(buffers, conditions, 1)
        following, more = self.advance(i)
        passed = f"{following}, {', '.join(self.pick(buffers, 2))} : {types}"
        self.lines += [f"cf.cond_br {more}, ^again{k}({passed}), ^done{k}", f"^done{k}:"]
