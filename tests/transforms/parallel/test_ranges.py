"""Parallel ops run the same iterations as the loops that they replace."""

from itertools import product

import pytest

from tests.support.parallel import backwards, check, function, pattern
from tests.support.runner import Call, assert_same

MARK = """%old = memref.load %A[%at] : memref<?xi64>
    %new = arith.addi %old, %old : i64
    memref.store %new, %A[%at] : memref<?xi64>"""


def test_running_backwards_shows_a_loop_that_is_wrongly_parallel():
    body = "affine.for %i = 0 to 7 step 2 { affine.store %i, %A[] : memref<index> }"
    text = function("f", "%A: memref<index>", body)
    wrong = text.replace("for %i = 0 to 7 step 2", "parallel (%i) = (0) to (7) step (2)")
    with pytest.raises(AssertionError, match=r"was\n6\nand is\n0"):
        assert_same(text, backwards(wrong), [Call("f")])


def test_affine_bounds():
    headers = [
        "max affine_map<(d0)[s0] -> (d0 - s0, 0, 2)>(%a)[%b] to"
        " min affine_map<()[s0, s1] -> (s0 * 3 - (s1 - 9), 20)>()[%a, %b] step 3",
        "affine_map<()[s0] -> ((s0 - 7) mod 4 * 2)>()[%a] to"
        " affine_map<()[s0] -> (9 - (s0 + 1) floordiv 2 - s0 ceildiv 3 * -2)>()[%b]",
        # One value as a dimension and as a symbol, and two results of one op.
        "0 to affine_map<(d0, d1)[s0] -> (d0 + d1 * s0)>(%a, %b)[%a]",
        "0 to min affine_map<()[s0, s1] -> (s0 + s1, s1 * 2)>()[%r#0, %r#1]",
    ]
    split = "%r:2 = affine.delinearize_index %a into (9, 3) : index, index\n"
    parameters = "%A: memref<?xi64>, %a: index, %b: index"
    text = "".join(
        function(f"f{n}", parameters, f"{split}affine.for %at = {header} {{ {MARK} }}")
        for n, header in enumerate(headers)
    )
    calls = [Call(f"f{n}", a, b) for n, a, b in product(range(4), (0, 5, 8), (0, 1, 6))]
    assert pattern(check(text, calls)) == "PPPP"


def counting(name, keyword, type_):
    """A loop that sums its variable's values, with bounds that are cut down from i64."""
    cast = {"index": "index_cast", "i64": "bitcast", "i128": "extsi"}.get(type_, "trunci")
    back = {"extsi": "trunci", "trunci": "extsi"}.get(cast, cast)
    bounds = "".join(f"%{x}t = arith.{cast} %{x} : i64 to {type_}\n" for x in "abs")
    loop = f"""%z = arith.constant 0 : i64
      %r = {keyword} %i = %at to %bt step %st iter_args(%sum = %z) -> (i64) : {type_} {{
        %wide = arith.{back} %i : {type_} to i64
        %next = arith.addi %sum, %wide : i64
        scf.yield %next : i64
      }}
      return %r : i64"""
    return function(name, "%a: i64, %b: i64, %s: i64", bounds + loop, "i64")


def test_narrow_wide_and_unsigned_variables_with_run_time_steps():
    top = 2**63
    cases = {
        ("scf.for", "i8"): [(-100, 100, 7), (5, -5, 1)],
        ("scf.for", "i32"): [(-3, 4, 2), (4, 4, 1)],
        ("scf.for", "i64"): [(-3, 2**40, 2**38)],
        ("scf.for", "i128"): [(-9, 9, 4), (9, -9, 4)],
        ("scf.for", "index"): [(-9, 9, 4), (1, 0, 1)],
        ("scf.for unsigned", "i8"): [(100, 200, 9), (200, 100, 1)],
        ("scf.for unsigned", "i64"): [(top - 5, 5 - top, 3), (-1, 1, 1)],
        ("scf.for unsigned", "index"): [(top - 5, 5 - top, 3), (-1, 1, 1), (0, 7, 2)],
    }
    text = "".join(counting(f"f{n}", *kind) for n, kind in enumerate(cases))
    calls = [Call(f"f{n}", *bounds) for n, tried in enumerate(cases.values()) for bounds in tried]
    assert pattern(check(text, calls, reductions=True)) == "P" * len(cases)


def test_values_that_are_only_handed_on():
    body = """%r:2 = affine.for %i = 0 to 4 iter_args(%p = %x, %B = %A) -> (i64, memref<?xi64>) {
        %q = scf.for %j = %c0 to %c2 step %c1 iter_args(%inner = %p) -> i64 {
          scf.yield %inner : i64
        }
        affine.store %q, %B[%i] : memref<?xi64>
        affine.yield %p, %B : i64, memref<?xi64>
      }
      affine.store %x, %r#1[9] : memref<?xi64>
      return %r#0 : i64"""
    text = function("f", "%A: memref<?xi64>, %x: i64", body, "i64")
    assert pattern(check(text, [Call("f", 77)])) == "PP"
