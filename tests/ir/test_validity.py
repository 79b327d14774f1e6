"""The rules for dimensions and symbols, against mlir-opt's verifier."""

import re
from itertools import product

import pytest

from polyaffine.ir.reader import parse
from polyaffine.ir.validity import is_valid_dimension, is_valid_symbol
from tests.support.tools import mlir_opt

M = "memref<?xf32>"
VIEW = "memref<?xf32, strided<[1], offset: ?>>"
DIVISIONS = [
    *(f"arith.{op} %n, {{}} : index" for op in ("divsi", "divui", "ceildivsi", "ceildivui")),
    *(f"arith.{op} %n, {{}} : index" for op in ("floordivsi", "remsi", "remui", "shli")),
    *(f"index.{op} %n, {{}}" for op in ("divs", "ceildivu", "floordivs", "remu", "add")),
]
#: Each defines `%v` from `%x`, inside an affine.for inside an scf.for.
DEFINITIONS = [
    "%v = arith.addi %x, %n : index",
    "%v = affine.apply affine_map<(d) -> (d + 1)>(%x)",
    "%v = affine.min affine_map<(d) -> (d, 3)>(%x)",
    "%v = affine.linearize_index [%x, %n] by (4, 4) : index",
    "%u, %v = affine.delinearize_index %i into (4, %x) : index, index",
    "%v = arith.select %p, %x, %n : index",
    "%v = memref.load %L[%x] : memref<?xindex>",
    f"%v = memref.dim %A, %x : {M}",
    f"%B = memref.alloc(%x) : {M}\n%v = memref.dim %B, %c0 : {M}",
    f"%B = memref.alloca(%x) : {M}\n%v = memref.dim %B, %c0 : {M}",
    f"%B = memref.subview %A[%i] [%x] [1] : {M} to {VIEW}\n%v = memref.dim %B, %c0 : {VIEW}",
    f"%B = memref.alloc(%x) : {M}\n%C = memref.cast %B : {M} to memref<4xf32>\n"
    "%v = memref.dim %C, %c0 : memref<4xf32>",
]
BODIES = [
    *(d.replace("%x", x) for d, x in product(DEFINITIONS, ("%n", "%i", "%s", "%carried"))),
    *("%v = " + op.format(by) for op, by in product(DIVISIONS, ("%n", "%c0", "%c2", "%minus"))),
    "%v = arith.constant 7 : index",
    "%v = arith.index_cast %p : i1 to index",
    f"%v = memref.rank %A : {M}",
    f"%B = memref.cast %A : {M} to memref<4xf32>\n%v = memref.dim %B, %c0 : memref<4xf32>",
    "%B = memref.alloc() : memref<4xf32>\n%v = memref.dim %B, %c0 : memref<4xf32>",
]


def program(body, use=""):
    return f"""func.func @f(%A: {M}, %L: memref<?xindex>, %n: index, %p: i1) {{
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %minus = arith.constant -1 : index
  scf.for %s = %c0 to %n step %c2 {{
    affine.for %i = 0 to 4 iter_args(%carried = %n) -> index {{
      {body}
      {use}
      affine.yield %carried : index
    }}
  }}
  return
}}"""


def values(text):
    return {value.name: value for value in parse(text).mentions.values()}


@pytest.mark.parametrize(
    ("check", "subscript"), [(is_valid_dimension, "%v"), (is_valid_symbol, "symbol(%v)")]
)
def test_the_verifier_accepts_exactly_what_is_called_valid(check, subscript):
    answers, chunks = set(), []
    for body in BODIES:
        valid = check(values(program(body))["%v"]).valid
        expected = "" if valid else "// expected-error {{operand cannot be used as}}"
        chunks.append(program(body, f"affine.load %A[{subscript}] : {M} {expected}"))
        answers.add(valid)
    mlir_opt("\n// -----\n".join(chunks), "--split-input-file", "--verify-diagnostics")
    assert answers == {True, False}


@pytest.mark.parametrize(
    ("name", "dimension", "symbol", "reason"),
    [
        ("%n", True, True, "top level"),
        ("%i", True, False, "induction variable of affine.for"),
        ("%s", False, False, "block argument of scf.for"),
        ("%carried", False, False, "block argument of affine.for"),
        ("%p", False, False, "not of type index"),
        ("%v", False, False, "%v depends on %loaded, .* memref.load"),
    ],
)
def test_the_reason_names_the_cause(name, dimension, symbol, reason):
    body = "%loaded = memref.load %L[%n] : memref<?xindex>\n%v = arith.addi %n, %loaded : index"
    value = values(program(body))[name]
    assert (bool(is_valid_dimension(value)), bool(is_valid_symbol(value))) == (dimension, symbol)
    assert re.search(reason, is_valid_symbol(value).reason)


def test_an_induction_variable_is_a_symbol_inside_a_nested_scope():
    launch = """gpu.launch blocks(%x, %y, %z) in (%gx = %n, %gy = %n, %gz = %n)
                    threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
      %v = affine.load %A[symbol(%i)] : memref<?xf32>
      gpu.terminator
    }"""
    mlir_opt(program(launch))
    named = values(program(launch))
    assert is_valid_symbol(named["%i"], at=named["%v"].op)
    assert not is_valid_symbol(named["%i"])


def test_a_long_chain_of_ops_needs_no_recursion():
    steps = [f"%v{k + 1} = arith.addi %v{k}, %v{k} : index" for k in range(3000)]
    chain = "\n".join(["%v0 = arith.constant 1 : index", *steps])
    assert is_valid_symbol(values(program(chain))["%v3000"])
