"""Random nests with near subscripts, in which reductions, scratch buffers and every answer about
legality are common. Each loop's bounds are kept, so that a test can number its iterations."""

from itertools import count
from random import Random
from typing import NamedTuple

from polyaffine.precision.suites.generator import PARAMETER_VALUES

#: Keeps every subscript in bounds.
_MARGIN = 40
_TYPES = {"%A": "memref<?x?xf32>", "%B": "memref<?xf32>", "%T": "memref<?xf32>"}


class Bounds(NamedTuple):
    """The lower bound is `start`, plus the outer variable at position `follows`, if any."""

    start: int
    follows: int | None
    step: int
    is_rectangular: bool

    def number(self, outer, value):
        lower = self.start + (0 if self.follows is None else outer[self.follows])
        return (value - lower) // self.step


class PlainNest:
    def __init__(self, seed):
        self._random, self._numbers = Random(seed), count()
        #: By line.
        self.bounds = {}
        arguments = ", ".join(f"{name}: {type}" for name, type in _TYPES.items())
        self._lines = [f"func.func @f({arguments}, %n: index, %m: index, %x: f32) {{"]
        for _ in range(self._random.choice((1, 1, 2))):
            self._loop([])
        self.text = "\n".join([*self._lines, "return", "}", ""])
        self.samples = [{"n": n, "m": self._random.choice(PARAMETER_VALUES[:4])} for n in (2, 5)]

    def _loop(self, outer):
        random, name = self._random, "%" + "ijk"[len(outer)]
        follows = random.randrange(len(outer)) if outer and random.random() < 0.15 else None
        start, step = random.choice((0, 0, 1)), random.choice((1, 1, 1, 2))
        upper = random.choice(("4", "5", "%n", "%n"))
        is_triangular = bool(outer) and random.random() < 0.1
        upper = f"affine_map<(d) -> (d + 1)>({outer[0]})" if is_triangular else upper
        lower = start if follows is None else f"affine_map<(d) -> (d + {start})>({outer[follows]})"
        self._lines.append(f"affine.for {name} = {lower} to {upper} step {step} {{")
        is_rectangular = follows is None and not is_triangular
        self.bounds[len(self._lines)] = Bounds(start, follows, step, is_rectangular)
        variables = [*outer, name]
        for _ in range(random.choice((1, 1, 1, 2) if len(outer) < 2 else (1, 1, 2))):
            if random.random() < (0.75, 0.25, 0)[len(outer)]:
                self._loop(variables)
            else:
                random.choice([self._stencil] * 4 + [self._update, self._scratch])(variables)
        self._lines.append("}")

    def _element(self, variables):
        random, memref = self._random, self._random.choice(("%A", "%A", "%B"))
        chosen = [variables[0], variables[-1]] if memref == "%A" else [variables[-1]]
        subscripts = []
        for variable in chosen:
            variable = random.choice(variables) if random.random() < 0.1 else variable
            shift = " + symbol(%m)" if random.random() < 0.08 else ""
            subscripts.append(f"{variable} + {_MARGIN + random.choice((0, 0, 0, 1, -1, 3))}{shift}")
        return f"{memref}[{', '.join(subscripts)}] : {_TYPES[memref]}"

    def _value(self, text):
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {text}")
        return name

    def _store(self, value, element):
        self._lines.append(f"affine.store {value}, {element}")

    def _copy(self, source, target):
        self._store(self._value(f"arith.negf {self._value('affine.load ' + source)} : f32"), target)

    def _stencil(self, variables):
        self._copy(self._element(variables), self._element(variables))

    def _cell(self, variables):
        return f"%T[{self._random.choice(('0', '0', '1', *variables))}] : {_TYPES['%T']}"

    def _update(self, variables):
        cell, combiner = self._cell(variables), self._random.choice(("addf", "addf", "mulf"))
        old = self._value(f"affine.load {cell}")
        new = self._value(f"affine.load {self._element(variables)}")
        self._store(self._value(f"arith.{combiner} {old}, {new} : f32"), cell)

    def _scratch(self, variables):
        cell = self._cell(variables)
        self._store("%x", cell)
        other = cell if self._random.random() < 0.8 else self._cell(variables)
        self._copy(other, self._element(variables))
