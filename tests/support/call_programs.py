"""Random callers and callees, which verify and stay in bounds by construction.

Every function has the type `(memref<16xi32>, index, index) -> (index, i32)`. It may use its index
parameters as symbols, while its callers pass whatever they have.
"""

import random
from itertools import count
from typing import NamedTuple

_A = "memref<16xi32>"
_TYPE = f"({_A}, index, index) -> (index, i32)"


def call_program(seed):
    """Return a public `@main{seed}`, and private functions that it may call."""
    writer = _Writer(seed)
    for level in range(3):
        writer.function(f"private @f{seed}_{level}")
    writer.function(f"@main{seed}")
    return "\n".join(writer.lines) + "\n"


class _Scope(NamedTuple):
    """The values in sight. A `plain` index is neither symbol nor dimension. None is negative."""

    symbols: list
    dimensions: list
    plain: list
    data: list
    buffers: list
    depth: int = 0

    def inner(self):
        return _Scope(*map(list, self[:-1]), self.depth + 1)

    @property
    def indices(self):
        return self.symbols + self.dimensions * 3 + self.plain * 2

    def add_plain(self, name):
        (self.plain if self.depth else self.symbols).append(name)


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.lines = []
        self.functions = []

    def function(self, heading):
        self.numbers = count()  # Every function uses the same names and labels.
        self.lines.append(f"func.func {heading}(%A: {_A}, %a: index, %b: index) -> (index, i32) {{")
        self.lines += [f"%c{n} = arith.constant {n} : index" for n in (0, 1, 3, 16)]
        self.lines.append(f"%x = affine.load %A[{self.random.randrange(16)}] : {_A}")
        scope = _Scope(["%a", "%b", "%c3"], [], [], ["%x"], ["%A"])
        self.statements(scope)
        if self.random.random() < 0.2:
            early = self.define("arith.cmpi ult, %a, %b : index")
            self.lines += [f"cf.cond_br {early}, ^bb1, ^bb2(%b : index)", "^bb1:"]
            self.finish(scope)
            self.lines.append("^bb2(%late: index):")
            scope.symbols.append("%late")
            self.statements(scope)
        self.finish(scope)
        self.lines.append("}")
        self.functions.append(heading.split()[-1])

    def finish(self, scope):
        self.lines.append(f"return {self.pick(scope.indices)}, {scope.data[-1]} : index, i32")

    def name(self):
        return f"%{next(self.numbers)}"

    def define(self, op):
        name = self.name()
        self.lines.append(f"{name} = {op}")
        return name

    def statements(self, scope):
        kinds = [self.access, self.plain_access, self.apply, self.arithmetic, self.size, self.local]
        kinds += [self.call] * (3 if self.functions else 0)
        if scope.depth < 2:
            kinds += [self.affine_loop, self.affine_loop, self.guard, self.scf_loop, self.parallel]
        for _ in range(self.random.randint(1, 3)):
            self.pick(kinds)(scope)

    def term(self, scope):
        dimension = self.pick(scope.dimensions + scope.symbols)
        return self.pick([dimension, dimension, f"symbol({self.pick(scope.symbols)})"])

    def mixed(self, scope, loaded):
        tripled = self.define(f"arith.muli {loaded}, {self.pick(scope.data)} : i32")
        scope.data.append(self.define(f"arith.addi {tripled}, {self.pick(scope.data)} : i32"))
        return scope.data[-1]

    def access(self, scope):
        place = f"{self.pick(scope.buffers)}[({self.term(scope)} + 1) mod 16] : {_A}"
        value = self.mixed(scope, self.define(f"affine.load {place}"))
        self.lines.append(f"affine.store {value}, %A[{self.term(scope)} mod 16] : {_A}")

    def plain_access(self, scope):
        index = self.define(f"arith.remui {self.pick(scope.indices)}, %c16 : index")
        value = self.mixed(scope, self.define(f"memref.load %A[{index}] : {_A}"))
        self.lines.append(f"memref.store {value}, {self.pick(scope.buffers)}[{index}] : {_A}")

    def apply(self, scope):
        first, second = self.pick(scope.indices), self.pick(scope.symbols + scope.plain * 3)
        map_ = "affine_map<(d)[s] -> ((d + s) mod 7)>"
        name = self.define(f"affine.apply {map_}({first})[{second}]")
        if first in scope.plain or second in scope.plain:
            scope.plain.append(name)
        else:
            (scope.symbols if first in scope.symbols else scope.dimensions).append(name)

    def arithmetic(self, scope):
        if self.random.random() < 0.5:
            op = f"arith.{self.pick(['addi', 'divui'])} {self.pick(scope.symbols)}, %c3 : index"
            scope.symbols.append(self.define(op))
        else:
            index = self.define(f"arith.index_castui {self.pick(scope.data)} : i32 to index")
            scope.add_plain(self.define(f"arith.remui {index}, %c3 : index"))

    def size(self, scope):
        scope.symbols.append(self.define(f"memref.dim %A, %c0 : {_A}"))

    def local(self, scope):
        buffer = self.define(f"memref.{self.pick(['alloc', 'alloca'])}() : {_A}")
        self.lines.append(f"memref.copy %A, {buffer} : {_A} to {_A}")
        scope.buffers.append(buffer)

    def call(self, scope):
        name = self.name()
        operands = [self.pick(scope.buffers), self.pick(scope.indices), self.pick(scope.indices)]
        op = "func.call" if scope.depth else "call"
        function = self.pick(self.functions[-2:])
        self.lines.append(f"{name}:2 = {op} {function}({', '.join(operands)}) : {_TYPE}")
        scope.add_plain(f"{name}#0")
        scope.data.append(f"{name}#1")
        self.pick([self.apply, self.plain_access])(scope)

    def region(self, heading, scope, dimensions=(), plain=()):
        inner = scope.inner()
        inner.dimensions.extend(dimensions)
        inner.plain.extend(plain)
        self.lines.append(heading + " {")
        self.statements(inner)
        if self.functions and self.random.random() < 0.5:
            self.call(inner)
        self.lines.append("}")

    def affine_loop(self, scope):
        index = self.name()
        bound = f"affine_map<()[s] -> (s mod 3 + 1)>()[{self.pick(scope.symbols)}]"
        self.region(f"affine.for {index} = 0 to {self.pick(['2', bound])}", scope, [index])

    def parallel(self, scope):
        index = self.name()
        heading = f"affine.parallel ({index}) = (0) to ({self.term(scope)} mod 2)"
        self.region(heading, scope, [index])

    def guard(self, scope):
        operands = f"({self.pick(scope.dimensions + scope.symbols)})[{self.pick(scope.symbols)}]"
        self.region(f"affine.if affine_set<(d)[s] : (s - d >= 0)>{operands}", scope)

    def scf_loop(self, scope):
        index = self.name()
        self.region(f"scf.for {index} = %c0 to %c3 step %c1", scope, plain=[index])
