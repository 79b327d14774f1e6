"""Reductions through iter_args and through memory compute what they did."""

import math
from itertools import product

import numpy as np
import pytest

from tests.support.parallel import check, function, pattern, remark, rewritten
from tests.support.runner import Call

HEADERS = {"affine": "affine.for %i = 0 to %n", "scf": "scf.for %i = %c0 to %n step %c1"}
INTEGER_OPS = ["addi", "subi", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui"]
FLOAT_OPS = ["addf", "subf", "mulf", "minimumf", "maximumf", "minnumf", "maxnumf"]


def applying(name, flags=""):
    return f"%new = arith.{name} %acc, %x {flags} : TYPE"


def choosing(comparison, flags=""):
    return (
        f"%c = arith.{comparison}, %x, %acc {flags} : TYPE\n%new = arith.select %c, %x, %acc : TYPE"
    )


def reducing(name, dialect, is_stored, update, type_):
    """A function that reduces %A[:%n] into %S[0]."""
    access = "affine" if dialect == "affine" else "memref"
    read = f"%x = {access}.load %A[%i] : memref<?xTYPE>\n"
    load, store = f"{access}.load %S[%c0] : memref<?xTYPE>", "%S[%c0] : memref<?xTYPE>"
    if is_stored:
        body = (
            f"{HEADERS[dialect]} {{\n{read}%acc = {load}\n{update}\n{access}.store %new, {store}}}"
        )
    else:
        body = f"""%first = {load}
          %r = {HEADERS[dialect]} iter_args(%acc = %first) -> (TYPE) {{
            {read}{update}
            {dialect}.yield %new : TYPE
          }}
          {access}.store %r, {store}"""
    parameters = "%A: memref<?xTYPE>, %S: memref<?xTYPE>, %n: index"
    return function(name, parameters, body).replace("TYPE", type_)


def check_every_form(updates, type_, inputs, **choices):
    forms = list(product(HEADERS, (False, True), updates))
    text = "".join(reducing(f"f{n}", *form, type_) for n, form in enumerate(forms))
    calls = [
        Call(f"f{n}", len(values), memrefs={0: values, 1: [first]})
        for n in range(len(forms))
        for first, *values in inputs
    ]
    module = check(text, calls, reductions=True, **choices)
    assert pattern(module) == "P" * len(forms)
    return str(module)


def test_integers_on_two_threads():
    updates = [*map(applying, INTEGER_OPS), choosing("cmpi slt"), choosing("cmpi uge")]
    inputs = [[-7], [3, -9, 2**31 - 1, 5, -1, 7], [-5, -6, -3]]
    check_every_form(updates, "i32", inputs, openmp=True)


@pytest.mark.parametrize("type_", ["i1", "index"])
def test_other_integer_types(type_):
    check_every_form(map(applying, ["andi", "maxsi", "minsi"]), type_, [[1], [0, 1, 0], [1, 1]])


def test_floats_keep_nans_infinities_and_a_negative_zero():
    updates = [*map(applying, FLOAT_OPS), choosing("cmpf ogt"), choosing("cmpf ole")]
    nan = math.nan
    inputs = [[-0.0], [nan, 1, 2], [-2, nan, -0.5, -4], [nan, nan], [1, -math.inf, 2]]
    check_every_form(updates, "f32", inputs)


def test_float_sums_on_two_threads():
    inputs = [np.linspace(0.5, 1.5, 200)]
    check_every_form(map(applying, FLOAT_OPS[:3]), "f64", inputs, openmp=True, tolerance=1e-12)


def test_flags_that_the_identity_would_break_are_cleared():
    assert "nuw" not in check_every_form([applying("subi", "overflow<nuw>")], "i8", [[9, 2, 3]])
    updates = [applying("maxnumf", "fastmath<fast>"), choosing("cmpf ugt", "fastmath<nnan,ninf>")]
    text = check_every_form(updates, "f64", [[-3, -9, -2], [4]])
    assert "<fast>" not in text and "ninf" not in text


def test_a_select_that_takes_a_nan_is_left():
    text = reducing("f", "affine", False, choosing("cmpf ugt"), "f32")
    assert "NaN" in remark(text, reductions=True)


def test_reductions_wait_to_be_asked_for():
    module = rewritten(reducing("f", "affine", True, applying("addf"), "f32"))
    assert (pattern(module), module.remarks) == ("s", ())


def test_several_results_vectors_and_nested_accumulators():
    body = """%z = arith.constant dense<1> : vector<2xi32>
      %r:3 = affine.for %i = 0 to %n iter_args(%v = %z, %same = %x, %s = %x)
          -> (vector<2xi32>, i32, i32) {
        %twice = affine.apply affine_map<(d0) -> (d0 * 2)>(%i)
        %lanes = affine.vector_load %A[%twice + 1] : memref<?xi32>, vector<2xi32>
        %w = arith.maxsi %v, %lanes : vector<2xi32>
        %t = affine.for %j = 0 to 3 iter_args(%inner = %s) -> i32 {
          %a = affine.load %A[%i + %j] : memref<?xi32>
          %b = arith.addi %inner, %a : i32
          %c = arith.subi %b, %same : i32
          affine.yield %c : i32
        }
        affine.store %same, %B[%i] : memref<?xi32>
        affine.yield %w, %same, %t : vector<2xi32>, i32, i32
      }
      return %r#0, %r#1, %r#2 : vector<2xi32>, i32, i32"""
    parameters = "%A: memref<?xi32>, %B: memref<?xi32>, %n: index, %x: i32"
    text = function("f", parameters, body, "vector<2xi32>, i32, i32")
    assert pattern(check(text, [Call("f", n, 5) for n in (0, 1, 9)], reductions=True)) == "PP"


def test_an_affine_loop_that_its_inner_bounds_need_is_left():
    update = f"affine.for %j = 0 to affine_map<(d0) -> (d0)>(%i) {{ }}\n{applying('xori')}"
    module = rewritten(reducing("f", "affine", False, update, "i32"), reductions=True)
    assert pattern(module) == "sP"
    assert "needs an affine loop" in module.remarks[0].message


UPDATE = """%at = affine.apply affine_map<()[s0] -> (s0 + 1)>()[%k]
    %acc = affine.load %S[%at] : memref<?xi32>
    %new = arith.addi %acc, %x : i32
    affine.store %new, %S[%at] : memref<?xi32>"""
READ = "%x = affine.load %A[%i] : memref<?xi32>"
PARAMETERS = "%A: memref<?xi32>, %S: memref<?xi32>, %n: index, %k: index"


@pytest.mark.parametrize("openmp", [False, True])
def test_the_element_is_touched_only_if_an_update_runs(openmp):
    again = UPDATE.replace("%a", "%b").replace("%new", "%newer")
    bodies = [
        f"{UPDATE}\n{again}",
        f"affine.if affine_set<(d0) : (d0 - 3 >= 0)>(%i) {{ {UPDATE} }}",
        f"affine.for %j = 3 to affine_map<(d0) -> (d0)>(%i) {{ {UPDATE} }}",
        f"affine.for %j = 0 to 3 {{ {UPDATE} }}",
    ]
    text = "".join(
        function(f"f{n}", PARAMETERS, f"affine.for %i = 0 to %n {{ {READ}\n{body} }}")
        for n, body in enumerate(bodies)
    )
    # An access this far out of bounds would crash.
    idle = [Call(f"f{n}", trips, 2**44) for n, trips in enumerate((0, 3, 4, 0))]
    calls = idle + [Call(f"f{n}", 9, 2) for n in range(4)]
    assert pattern(check(text, calls, reductions=True, openmp=openmp)) == "P" * 6


def test_an_update_through_either_of_two_buffers_counts_once():
    body = f"""%S = arith.select %which, %B, %C : memref<?xi32>
      affine.for %i = 0 to 9 {{ {READ}\n{UPDATE} }}"""
    parameters = "%A: memref<?xi32>, %B: memref<?xi32>, %C: memref<?xi32>, %which: i1, %k: index"
    text = function("f", parameters, body)
    assert pattern(check(text, [Call("f", 0), Call("f", 1)], reductions=True)) == "P"


def histogram(update):
    body = f"""scf.for %i = %c0 to %n step %c1 {{
        %x = memref.load %A[%i] : memref<?xi32>
        %at = arith.index_cast %x : i32 to index
        {update} }}"""
    return function("f", PARAMETERS, body)


def test_a_histogram_is_left():
    update = UPDATE.partition("\n")[2].replace("affine.", "memref.")
    assert "changes during the loop" in remark(histogram(update), reductions=True)


def test_atomic_updates_stay_as_they_are():
    text = histogram("%old = memref.atomic_rmw addi %x, %S[%at] : (i32, memref<?xi32>) -> i32")
    assert pattern(check(text, [Call("f", 60)], reductions=True, openmp=True)) == "P"


def test_atomic_and_plain_updates_of_one_element_are_left():
    atomic = "%old = memref.atomic_rmw addi %x, %S[%c0] : (i32, memref<?xi32>) -> i32\n"
    text = reducing("f", "scf", True, applying("addi"), "i32").replace("%acc =", atomic + "%acc =")
    assert "both atomic and plain" in remark(text, reductions=True)


def test_an_unranked_accumulator_is_left():
    body = """%r = scf.for %i = %c0 to %c2 step %c1 iter_args(%acc = %x) -> TYPE {
      %new = arith.addf %acc, %x : TYPE
      scf.yield %new : TYPE }"""
    text = function("f", "%x: TYPE", body).replace("TYPE", "tensor<*xf32>")
    assert "no constant" in remark(text, reductions=True)


def test_a_sum_that_is_an_affine_symbol_is_left():
    body = """affine.for %o = 0 to 2 {
      %r = affine.for %i = 0 to 4 iter_args(%acc = %c0) -> index {
        %new = arith.addi %acc, %i : index
        affine.yield %new : index }
      %next = arith.addi %r, %c1 : index
      %x = affine.load %A[symbol(%next)] : memref<?xi32> }"""
    module = rewritten(function("f", "%A: memref<?xi32>", body), reductions=True)
    assert pattern(module) == "Ps"
    assert "as a symbol" in module.remarks[0].message
