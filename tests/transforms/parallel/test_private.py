"""Iterations that get buffers of their own leave the same contents behind."""

import pytest

from tests.support.parallel import check, function, pattern, remark, rewritten
from tests.support.runner import Call

PARAMETERS = "%A: memref<?x4xi32>, %n: index"
GLOBAL = 'memref.global "private" @scratch : memref<6xi32> = dense<7>\n'


def reversing(type_, inside="", written="%T", read="%T", read_type=None, step=1):
    """A loop that reverses each row of %A by way of a buffer."""
    return f"""affine.for %i = 0 to %n step {step} {{
        {inside}
        affine.for %j = 0 to 4 {{
          %x = affine.load %A[%i, %j] : memref<?x4xi32>
          affine.store %x, {written}[%j] : {type_}
        }}
        affine.for %j = 0 to 4 {{
          %x = affine.load {read}[3 - %j] : {read_type or type_}
          affine.store %x, %A[%i, %j] : memref<?x4xi32>
        }}
      }}"""


def with_argument(name, type_, before="", **choices):
    return function(name, f"{PARAMETERS}, %T: {type_}", before + reversing(type_, **choices))


@pytest.mark.parametrize("openmp", [False, True])
def test_arguments_allocations_views_globals_and_calls(openmp):
    fixed, view = "memref<6xi32>", "memref<4xi32, strided<[1]>>"
    get = f"%T = memref.get_global @scratch : {fixed}\n"
    show = f"""\n%G = memref.get_global @scratch : {fixed}
      %last = affine.load %G[1] : {fixed}
      affine.store %last, %A[63, 0] : memref<?x4xi32>"""
    subview = f"%V = memref.subview %T[0] [4] [1] : {fixed} to {view}\n"
    size = """%size = memref.dim %T, %c0 : memref<?xi32>
      affine.for %k = 0 to %size { }"""
    cast = f"%C = memref.cast %T : {fixed} to memref<?xi32>\n" + size.replace("%T", "%C")
    call = "func.call @clear(%T) : (memref<6xi32>) -> ()"
    functions = [
        with_argument("f0", "memref<?xi32>", inside=size, step=3),
        with_argument("f1", "memref<?xi32, strided<[?], offset: ?>>"),
        with_argument("f2", fixed, subview, read="%V", read_type=view),
        with_argument("f3", fixed, inside=subview, read="%V", read_type=view),
        with_argument("f4", fixed, inside=call),
        function("f5", PARAMETERS, f"%T = memref.alloca() : {fixed}\n{reversing(fixed)}"),
        function("f6", PARAMETERS, get + reversing(fixed) + show),
        function("f7", PARAMETERS, reversing(fixed, inside=get) + show),
        function("f8", PARAMETERS, f"%T = memref.alloc() : {fixed}\n{reversing(fixed, cast)}"),
    ]
    clear = f"%z = arith.constant 0 : i32\naffine.store %z, %T[5] : {fixed}"
    text = GLOBAL + function("clear", f"%T: {fixed}", clear) + "".join(functions)
    calls = [Call(f"f{n}", trips) for n in range(len(functions)) for trips in (0, 1, 50)]
    module = check(text, calls, privatize=True, openmp=openmp)
    assert (set(pattern(module)), module.remarks) == ({"P"}, ())


def test_a_buffer_that_is_dead_afterwards_is_not_written():
    scratch = "%T = memref.alloc() {alignment = 64} : memref<4xi32>\n"
    text = str(
        rewritten(function("f", PARAMETERS, scratch + reversing("memref<4xi32>")), privatize=True)
    )
    assert "%private = memref.alloc() {alignment = 64 : i64}" in text
    assert text.count("%T") == 1


def test_the_last_iteration_of_a_narrow_loop_near_the_end_of_its_type():
    body = """%step = arith.constant 5 : i8
      scf.for %i = %a to %b step %step : i8 { memref.store %i, %T[] : memref<i8> }"""
    text = function("f", "%T: memref<i8>, %a: i8, %b: i8", body)
    calls = [Call("f", *bounds) for bounds in ((-128, 127), (-128, 120), (3, 3), (0, 5), (0, 6))]
    assert pattern(check(text, calls, privatize=True, openmp=True)) == "P"


def test_each_element_is_copied_back_by_its_last_writer():
    def filling(name, inner, subscripts, step=1):
        body = f"""affine.for %o = 0 to 2 {{ affine.for %i = 1 to %n step {step} {{
          affine.for %j = {inner} {{
            %x = arith.muli %i, %j : index
            affine.store %x, %T[{subscripts}] : memref<?x?xindex>
          }} }} }}"""
        return function(name, "%T: memref<?x?xindex>, %n: index", body)

    shapes = [
        ("0 to affine_map<(d0)[s0] -> (s0 - d0)>(%i)[%n]", "%o, %j"),
        ("0 to 3", "%o, %i + %j", 2),
        ("0 to 9 step 3", "%i floordiv 4 + %o * 9, %j + %i mod 2"),
        ("affine_map<(d0) -> (d0)>(%i) to 7", "%j, %j + %o"),
    ]
    text = "".join(filling(f"f{n}", *shape) for n, shape in enumerate(shapes))
    calls = [Call(f"f{n}", trips, size=32) for n in range(len(shapes)) for trips in (0, 2, 13)]
    module = check(text, calls, privatize=True)
    assert pattern(module).count("P") == 3 * len(shapes)


def test_privatizing_waits_to_be_asked_for():
    module = rewritten(with_argument("f", "memref<4xi32>"), reductions=True)
    assert (pattern(module), module.remarks) == ("sPP", ())


def test_a_layout_that_cannot_be_allocated_is_left():
    text = with_argument("f", "memref<4xi32, strided<[2], offset: 1>>")
    module = rewritten(text, privatize=True)
    assert pattern(module) == "sPP"
    assert "no new buffer has the type" in module.remarks[0].message


def test_a_global_that_a_callee_writes_is_left():
    store = """%T = memref.get_global @scratch : memref<6xi32>
      affine.store %x, %T[0] : memref<6xi32>"""
    loop = "affine.for %i = 0 to 9 { func.call @put(%x) : (i32) -> () }"
    text = GLOBAL + function("put", "%x: i32", store) + function("f", "%x: i32", loop)
    assert "a function that the loop calls" in remark(text, privatize=True)


def test_an_inner_loop_leaves_its_last_writes_in_the_outer_loops_copy():
    def nest(name, subscript):
        body = f"""%T = memref.alloc() : memref<8xi32>
          %V = memref.cast %T : memref<8xi32> to memref<?xi32>
          affine.for %i = 0 to %n {{
            affine.for %j = 0 to 4 {{
              %x = affine.load %A[%i, %j] : memref<?x4xi32>
              affine.store %x, %V[{subscript}] : memref<?xi32>
            }}
            %last = affine.load %V[0] : memref<?xi32>
            affine.store %last, %A[%i, 0] : memref<?x4xi32>
          }}"""
        return function(name, PARAMETERS, body)

    text = nest("kept", "0") + nest("copied", "%j floordiv 2")
    module = check(text, [Call("kept", 9), Call("copied", 9)], privatize=True)
    assert pattern(module).count("P") == 4


def test_a_cast_to_a_layout_that_the_copy_lacks_is_left():
    any_, spread = (
        "memref<4xi32, strided<[?], offset: ?>>",
        "memref<4xi32, strided<[2], offset: 3>>",
    )
    body = f"""%V = memref.cast %T : {any_} to {spread}
      affine.for %i = 0 to 9 {{ affine.store %x, %V[3] : {spread} }}"""
    assert "states a layout" in remark(function("f", f"%T: {any_}, %x: i32", body), privatize=True)
