"""Where the model loses track of something, it must not make up a fact in its place."""

import pytest

import polyaffine as pa
from tests.support.snippets import F, bump, function, loop, store, verdicts
from tests.support.tools import mlir_opt

ANY = "memref<?xf32, strided<[?], offset: ?>>"
SQUARE = "memref<4x4xf32>"
ARGUMENTS = f"%k: index, %p: i1, %T: {SQUARE}, %bytes: memref<?xi8>"
BEFORE = f"""memref.global "private" @g : memref<8xf32>
func.func private @add(%A: {F}, %x: f32) {{
  %old = affine.load %A[0] : {F}
  %new = arith.addf %old, %x : f32
  affine.store %new, %A[0] : {F}
  return
}}
func.func private @lose_update(%A: {F}, %x: f32) {{
  func.call @add(%A, %x) : ({F}, f32) -> ()
  %old = affine.load %A[0] : {F}
  func.call @add(%A, %x) : ({F}, f32) -> ()
  %new = arith.addf %old, %x : f32
  affine.store %new, %A[0] : {F}
  return
}}"""
ONE_CELL = f"""%w = memref.reinterpret_cast %A to offset: [%c0], sizes: [%n], strides: [%c0]
                 : {F} to {ANY}"""
SHIFT = loop(f"%x = memref.load %A[%i] : {F}\n%j = arith.addi %i, %k : index\n{store('%j')}")

NOT_PARALLEL = {
    "global out of an inner loop": loop(
        f"""%t = memref.alloca() : memref<8xf32>
            %m = scf.for %j = %c0 to %c2 step %c1 iter_args(%q = %t) -> memref<8xf32> {{
              %g = memref.get_global @g : memref<8xf32>
              scf.yield %g : memref<8xf32>
            }}
            {bump("%c0", "%m", "memref<8xf32>")}"""
    ),
    "zero stride through memory": f"""{ONE_CELL}
        %slot = memref.alloca() : memref<{ANY}>
        memref.store %w, %slot[] : memref<{ANY}>
        %u = memref.load %slot[] : memref<{ANY}>
        {loop(bump("%i", "%u", ANY))}""",
    "zero stride through a while": f"""{ONE_CELL}
        %u = scf.while (%a = %w) : ({ANY}) -> {ANY} {{ scf.condition(%p) %a : {ANY} }}
        do {{ ^bb0(%b: {ANY}): scf.yield %b : {ANY} }}
        {loop(bump("%i", "%u", ANY))}""",
    "merge with a hidden buffer": f"""%t = memref.alloc(%n) : {F}
        cf.cond_br %p, ^join(%t : {F}), ^other
        ^other: "my.br"(%A)[^join] : ({F}) -> ()
        ^join(%u: {F}):
        {loop(bump("%i", "%t") + store("%c0", "%u"))}""",
    "linalg writes only the diagonal": loop(
        f"""linalg.generic {{
              indexing_maps = [affine_map<(d, e) -> (d, e)>, affine_map<(d, e) -> (d, d)>],
              iterator_types = ["parallel", "reduction"]
            }} ins(%T : {SQUARE}) outs(%T : {SQUARE}) {{
              ^bb0(%a: f32, %b: f32): linalg.yield %v : f32
            }}
            {bump("%c0, %c1", "%T", SQUARE)}"""
    ),
    "updates that share some bytes": loop(
        """%w = memref.view %bytes[%i][] : memref<?xi8> to memref<f32>
           %x = memref.load %w[] : memref<f32>
           %y = arith.mulf %x, %v : f32
           memref.store %y, %w[] : memref<f32>"""
    ),
    "update lost between equal calls": loop(f"func.call @lose_update(%A, %v) : ({F}, f32) -> ()"),
    "vector that runs into the next row": loop(
        f"""%x = vector.load %T[%i, %c0] : {SQUARE}, vector<8xf32>
            vector.store %x, %T[%i, %c0] : {SQUARE}, vector<8xf32>""",
        "%c3",
    ),
    "shift that drops bits of an i64": loop(
        f"""%s = arith.constant 47 : i64
            %a = arith.index_cast %i : index to i64
            %b = arith.shli %a, %s : i64
            %c = arith.shrui %b, %s : i64
            %j = arith.index_cast %c : i64 to index
            {bump("%j")}"""
    ),
}

IS_ZERO = "%zero = arith.cmpi eq, %k, %c0 : index"
PARALLEL = {
    "behind a branch": f"{IS_ZERO}\ncf.cond_br %zero, ^run, ^end\n^run: {SHIFT}\ncf.br ^end\n^end:",
    "behind an assertion": f'{IS_ZERO}\ncf.assert %zero, "k"\n{SHIFT}',
    "behind a while": f"""{IS_ZERO}
        scf.while : () -> () {{ scf.condition(%zero) }} do {{ {SHIFT} scf.yield }}""",
    "memref handed on through an inner loop": f"""
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %A) -> {F} {{
          %q = scf.for %j = %c0 to %n step %c1 iter_args(%b = %a) -> {F} {{ scf.yield %b : {F} }}
          {bump("%i", "%q")}
          scf.yield %q : {F}
        }}""",
    "two rows of a flat array": f"""%next = arith.addi %k, %c1 : index
        %last = arith.maxsi %next, %n : index
        %first = arith.muli %k, %n : index
        %second = arith.muli %last, %n : index
        {
        loop(
            f"%a = arith.addi %first, %i : index %b = arith.addi %second, %i : index "
            f"%x = memref.load %A[%a] : {F} {store('%b')}"
        )
    }""",
    "unsigned loop": f"scf.for unsigned %i = %k to %n step %c1 {{ {bump('%i')} }}",
    "unsigned quotient and remainder": loop(
        f"""%q = arith.divui %i, %c4 : index
            %r = arith.remui %i, %c4 : index
            {bump("%q, %r", "%T", SQUARE)}"""
    ),
}


@pytest.mark.parametrize("name", NOT_PARALLEL)
def test_conflict_is_not_lost(name):
    assert verdicts(NOT_PARALLEL[name], ARGUMENTS, BEFORE).split()[0] in ("serial", "unknown")


@pytest.mark.parametrize("name", PARALLEL)
def test_no_witness_is_made_up(name):
    assert verdicts(PARALLEL[name], ARGUMENTS).split()[0] == "parallel"


def test_indirect_call_may_pass_one_buffer_twice():
    copy = function(loop(f"%x = memref.load %A[%c0] : {F}\nmemref.store %x, %B[%i] : {F}"))
    type = f"({F}, {F}, index, f32) -> ()"
    caller = f"""func.func @g(%A: {F}, %n: index, %v: f32) {{
                   %f = func.constant @f : {type}
                   func.call_indirect %f(%A, %A, %n, %v) : {type}
                   return
                 }}"""
    assert [pa.analyze(t).loops[0].verdict for t in (copy, copy + caller)] == [
        "parallel",
        "unknown",
    ]


def test_the_programs_are_valid_mlir():
    chunks = [function(body, ARGUMENTS, BEFORE) for body in (NOT_PARALLEL | PARALLEL).values()]
    assert mlir_opt("// -----\n".join(chunks), "--split-input-file").count("@f(") == len(chunks)
