"""Random nests, with every rewrite switched on, compute what they did."""

import random
from itertools import count

import pytest

from tests.support.parallel import EVERYTHING, check, function, pattern
from tests.support.runner import Call

TYPE = "memref<?xi32>"
PARAMETERS = f"%A: {TYPE}, %B: {TYPE}, %S: {TYPE}, %T: {TYPE}, %n: index, %k: index"
COMBINERS = ["addi", "addi", "subi", "muli", "xori", "ori", "maxsi", "minui"]


class Nest:
    """Reads %A, writes %B, reduces into %S and into iter_args, and uses %T as scratch."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.dialect = self.random.choice(["affine", "scf"])
        self.combiner = self.random.choice(COMBINERS)
        self.numbers = count()
        self.lines = []

    def define(self, op):
        name = f"%v{next(self.numbers)}"
        self.lines.append(f"{name} = {op}")
        return name

    def apply(self, expr, variables):
        dims = ", ".join(f"d{n}" for n in range(len(variables)))
        inputs = f"({', '.join(variables)})[%k]"
        return self.define(f"affine.apply affine_map<({dims})[s0] -> ({expr})>{inputs}")

    def subscript(self, variables):
        terms = [f"d{n} * {self.random.choice([0, 1, 1, 8])}" for n in range(len(variables))]
        return self.apply(" + ".join([*terms, self.random.choice(["0", "1", "s0"])]), variables)

    def load(self, buffer, at):
        return self.define(f"{self.access}.load {buffer}[{at}] : {TYPE}")

    def store(self, value, buffer, at):
        self.lines.append(f"{self.access}.store {value}, {buffer}[{at}] : {TYPE}")

    @property
    def access(self):
        return "affine" if self.dialect == "affine" else "memref"

    def combine(self, accumulator, value):
        return self.define(f"arith.{self.combiner} {accumulator}, {value} : i32")

    def statement(self, variables):
        kinds = ["write", "shift", "reduce", "reduce", "scratch", "guard"]
        kinds += ["loop"] * (3 - len(variables))
        kind = self.random.choice(kinds)
        if kind in ("guard", "loop"):
            return getattr(self, kind)(variables)
        value = self.load("%B" if kind == "shift" else "%A", self.subscript(variables))
        if kind == "reduce":
            at = self.random.choice(["%c0", "%k", self.apply("s0 + 1", []), variables[0]])
            return self.store(self.combine(self.load("%S", at), value), "%S", at)
        if kind == "scratch":
            at = self.apply(self.random.choice(["0", "s0", f"d{len(variables) - 1}"]), variables)
            self.store(value, "%T", at)
            value = self.load("%T", at)
        return self.store(value, "%B", self.subscript(variables))

    def guard(self, variables):
        if self.dialect == "affine":
            self.lines.append(f"affine.if affine_set<(d0) : (d0 - 2 >= 0)>({variables[-1]}) {{")
        else:
            test = self.define(f"arith.cmpi sge, {variables[-1]}, %c2 : index")
            self.lines.append(f"scf.if {test} {{")
        self.statement(variables)
        self.lines.append("}")

    def loop(self, variables):
        number, step = next(self.numbers), self.random.choice([1, 1, 2])
        variable, upper = f"%i{number}", self.random.choice(["%n", "%c2", *variables])
        if self.dialect == "affine":
            bounds = f"0 to affine_map<(d0) -> (d0)>({upper}) step {step}"
        else:
            bounds = f"%c0 to {upper} step %c{step}"
        header = f"{self.dialect}.for {variable} = {bounds}"
        carries = self.random.random() < 0.3
        if carries:
            first = self.load("%A", "%c0")
            header = f"%r{number} = {header} iter_args(%s{number} = {first}) -> (i32)"
        self.lines.append(header + " {")
        for _ in range(self.random.choice([1, 1, 2])):
            self.statement([*variables, variable])
        if carries:
            total = self.combine(f"%s{number}", self.load("%A", variable))
            self.lines.append(f"{self.dialect}.yield {total} : i32")
        self.lines.append("}")
        if carries:
            self.store(f"%r{number}", "%B", self.subscript(variables))


def generated(seed):
    nest = Nest(seed)
    nest.loop([])
    return function(f"f{seed}", PARAMETERS, "\n".join(nest.lines))


@pytest.mark.parametrize(("seeds", "openmp"), [(range(40), False), (range(50, 70), True)])
def test_random_nests(seeds, openmp):
    text = "".join(map(generated, seeds))
    arguments = [(0, 1), (2, 0), (7, 1), (6, 9)]
    calls = [Call(f"f{seed}", *scalars, size=200) for seed in seeds for scalars in arguments]
    module = check(text, calls, openmp=openmp, **EVERYTHING)
    assert pattern(module).count("P") > len(seeds) / 2
    assert all(word in str(module) for word in ("%total", "%private", "} else {", "%updated"))
