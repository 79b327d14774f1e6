"""Shapes and names that generated nests lack, at parameters of either sign."""

from itertools import product

import pytest
import sympy

from tests.support.snippets import loop, loops


def count(body, arguments="%m: index", **options):
    return loops(body, arguments, **options)[-1].trip_count


def over(variable, lower, upper, body="", step="%c1"):
    return f"scf.for {variable} = {lower} to {upper} step {step} {{\n{body}\n}}"


TILE = "%e = arith.addi %i, %c16 : index\n%u = arith.minsi %e, %n : index\n"
SHAPES = {
    "rectangle": (loop(over("%j", "%c0", "%m")), lambda n, m: max(n, 0) * max(m, 0)),
    "trapezoid": (
        loop(over("%j", "%i", "%m")),
        lambda n, m: sum(len(range(i, m)) for i in range(n)),
    ),
    "tetrahedron": (
        over("%i", "%m", "%n", over("%j", "%m", "%i", over("%k", "%j", "%i"))),
        lambda n, m: sum(i - j for i in range(m, n) for j in range(m, i)),
    ),
    "strided triangle": (
        over("%i", "%m", "%n", over("%j", "%c1", "%i", step="%c3"), step="%c2"),
        lambda n, m: sum(len(range(1, i, 3)) for i in range(m, n, 2)),
    ),
    "tiles": (loop(TILE + over("%j", "%i", "%u"), step="%c16"), lambda n, m: max(n, 0)),
    "tiles of a triangle": (
        over("%h", "%m", "%n", over("%i", "%m", "%h", TILE + over("%j", "%i", "%u"), "%c16")),
        lambda n, m: sum(min(16, n - i) for h in range(m, n) for i in range(m, h, 16)),
    ),
    "product": ("%p = arith.muli %n, %m : index\n" + loop("", "%p"), lambda n, m: max(n * m, 0)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_formula_holds_for_all_values(shape):
    body, expected = SHAPES[shape]
    formula = count(body)
    symbols = sympy.symbols("n m", integer=True)
    for values in product((-3, 0, 1, 2, 7, 35), (-4, 0, 1, 6, 40)):
        assert formula.subs(dict(zip(symbols, values, strict=True))) == expected(*values)


def test_tiling_leaves_the_formula_as_it_was():
    n = sympy.Symbol("n", integer=True)
    assert count(SHAPES["tiles"][0]) == sympy.Piecewise((n, n >= 1), (0, True))


def test_a_step_may_be_a_parameter():
    n, m = sympy.symbols("n m", integer=True)
    assert count(loop("", step="%m")).subs({n: 10, m: 3}) == 4


def test_assumptions_simplify_the_formula():
    n = sympy.Symbol("n", integer=True)
    assert count(loop(over("%j", "%c0", "%i")), assume="n >= 2") == n * (n - 1) / 2


@pytest.mark.parametrize("name", ["E", "I", "pi", "lambda", "x0"])
def test_a_name_is_only_a_name(name):
    formula = count(loop(over("%j", "%c0", "%i"), f"%{name}"), f"%{name}: index")
    assert formula.subs(sympy.Symbol(name, integer=True), 5) == 10


def test_data_has_no_formula():
    bound = "%u = memref.load %I[%i] : memref<?xindex>\n"
    assert count(loop(bound + over("%j", "%c0", "%u")), "%I: memref<?xindex>") is None
