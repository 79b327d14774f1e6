"""Views, footprints, buffer lifetimes and control flow, each with a twin that conflicts."""

import pytest

import polyaffine as pa
from tests.support.snippets import F, bump, function, loop, loops, store, verdicts
from tests.support.tools import mlir_opt

M = "memref<8x8xf32>"
ROW = "memref<8xf32, strided<[1], offset: ?>>"
V = "vector<4xf32>"


def rows(op, row="%i"):
    return loop(f"%r = memref.subview %M[{row}, 0] [1, 8] [1, 1] : {M} to {ROW}\n{op}", "%c8")


def transfer(step, mask=""):
    body = f"""%x = vector.transfer_read %A[%i], %v{mask} : {F}, {V}
               vector.transfer_write %x, %A[%i]{mask} : {V}, {F}"""
    return f"%m = vector.create_mask %c2 : vector<4xi1>\n{loop(body, step=step)}"


def reinterpreted(strides):
    view = f"memref<4x4xf32, strided<[{strides}]>>"
    cast = f"to offset: [0], sizes: [4, 4], strides: [{strides}] : {F} to {view}"
    nest = loop(loop(bump("%i, %j", "%w", view), "%c4", variable="%j"), "%c4")
    return f"%w = memref.reinterpret_cast %A {cast}\n{nest}"


def through(view, type, index, other):
    copy = f"%x = memref.load %w[{index}] : {type}\nmemref.store %x, %M[{other}] : {M}"
    return f"%w = {view}\n{loop(copy, '%c8')}"


def bytes_view(shift):
    return f"""%w = memref.view %bytes[%c0][] : memref<64xi8> to memref<8xf32>
               %q = memref.view %bytes[{shift}][] : memref<64xi8> to memref<8xf32>
               {
        loop(
            "%x = memref.load %w[%i] : memref<8xf32> memref.store %x, %q[%i] : memref<8xf32>", "%c8"
        )
    }"""


def swapped(yielded):
    inner = f"""%k = arith.addi %j, %c1 : index
                %x = memref.load %w[%j] : {F}
                memref.store %x, %q[%k] : {F}"""
    return f"""%r:2 = scf.for %t = %c0 to %n step %c1 iter_args(%w = %A, %q = %B) -> ({F}, {F}) {{
                 {loop(inner, variable="%j")}
                 scf.yield {yielded} : {F}, {F}
               }}"""


def dma(offset):
    return loop(
        f"""%tag = memref.alloca() : memref<1xi32>
            %t = memref.alloca() : memref<4xf32, 1>
            memref.dma_start %A[%i], %t[%c0], {offset}, %tag[%c0]
              : {F}, memref<4xf32, 1>, memref<1xi32>
            memref.dma_wait %tag[%c0], {offset} : memref<1xi32>
            {store("%i")}""",
        step="%c2",
    )


TRANSPOSED = "memref<8x8xf32, strided<[1, 8]>>"
TRANSPOSE = f"memref.transpose %M (a, b) -> (b, a) : {M} to {TRANSPOSED}"
COLLAPSE = f"memref.collapse_shape %M [[0, 1]] : {M} into memref<64xf32>"
CUBE = "memref<8x2x4xf32>"
EXPAND = f"memref.expand_shape %M [[0], [1, 2]] output_shape [8, 2, 4] : {M} into {CUBE}"
SCRATCH = f"%t = memref.alloc(%n) : {F}\n{bump('%c0', '%t')}"
END = '"my.end"() : () -> ()'
HIDDEN = f'%h = "my.handle"() : () -> {F}\n'

PROGRAMS = {
    "rank-reducing subview": (rows(bump("%c0", "%r", ROW)), "parallel"),
    "subview of one row": (rows(bump("%c0", "%r", ROW), "%c3"), "serial"),
    "loaded subscript within a row": (
        rows(f"%j = memref.load %I[%i] : memref<?xindex>\n{store('%j', '%r', ROW)}"),
        "parallel",
    ),
    "linalg on tiles": (rows(f"linalg.fill ins(%v : f32) outs(%r : {ROW})"), "parallel"),
    "linalg on one tile": (
        rows(f"linalg.add ins(%r, %r : {ROW}, {ROW}) outs(%r : {ROW})", "%c3"),
        "serial",
    ),
    "copy of the whole": (loop(f"memref.copy %A, %B : {F} to {F}\n{store('%i')}"), "serial"),
    "transfer": (transfer("%c4"), "parallel"),
    "overlapping transfer": (transfer("%c3"), "serial"),
    "masked transfer": (transfer("%c2", ", %m"), "parallel"),
    "dense strides": (reinterpreted("4, 1"), "parallel parallel"),
    "overlapping strides": (reinterpreted("2, 1"), "serial parallel"),
    "zero stride": (reinterpreted("1, 0"), "parallel serial"),
    "transpose": (through(TRANSPOSE, TRANSPOSED, "%i, %c0", "%c0, %i"), "parallel"),
    "transpose across": (through(TRANSPOSE, TRANSPOSED, "%c1, %i", "%c2, %i"), "serial"),
    "collapse": (through(COLLAPSE, "memref<64xf32>", "%i", "%c0, %i"), "parallel"),
    "collapse across": (through(COLLAPSE, "memref<64xf32>", "%i", "%i, %c1"), "serial"),
    "expand": (through(EXPAND, CUBE, "%i, %c1, %c0", "%i, %c4"), "parallel"),
    "expand across": (through(EXPAND, CUBE, "%i, %c1, %c0", "%c2, %i"), "serial"),
    "same bytes": (bytes_view("%c0"), "parallel"),
    "shifted bytes": (bytes_view("%c2"), "serial"),
    "buffers that take turns": (swapped("%q, %w"), "serial parallel"),
    "buffers that merge": (swapped("%q, %q"), "serial unknown"),
    "short transfer": (dma("%c2"), "parallel"),
    "long transfer": (dma("%c3"), "serial"),
    "own buffer": (loop(f"{SCRATCH}\nmemref.dealloc %t : {F}"), "parallel"),
    "guarded free": (loop(f"{SCRATCH}\nscf.if %p {{ memref.dealloc %t : {F} }}"), "parallel"),
    "own buffer, reallocated": (
        loop(f"{SCRATCH}\n%u = memref.realloc %t(%n) : {F} to {F}\nmemref.dealloc %u : {F}"),
        "parallel",
    ),
    "free of either": (
        loop(f"{SCRATCH}\n%u = arith.select %p, %t, %A : {F}\nmemref.dealloc %u : {F}"),
        "unknown",
    ),
    "owned alternative": (
        loop(f"{SCRATCH}\n%u = arith.select %p, %t, %A : {F}\n"
             f"bufferization.dealloc (%u : {F}) if (%p)"),
        "parallel",
    ),
    "hidden buffer alone": (HIDDEN + loop(bump("%i", "%h")), "parallel"),
    "hidden buffer and an argument": (HIDDEN + loop(bump("%i", "%h") + bump("%i")), "unknown"),
    "hidden buffer and a kept one": (
        f"%t = memref.alloc(%n) : {F}\n{HIDDEN}" + loop(bump("%i", "%h") + bump("%i", "%t")),
        "parallel",
    ),
    "hidden buffer and an escaped one": (
        f'%t = memref.alloc(%n) : {F}\n"my.keep"(%t) : ({F}) -> ()\n{HIDDEN}'
        + loop(bump("%i", "%h") + bump("%i", "%t")),
        "unknown",
    ),
    "opaque op": (loop('"my.op"() : () -> ()'), "unknown"),
    "loop in an opaque op": (
        f'"my.task"() ({{ {loop(bump("%i"))} {loop(bump("%c0"))} {END} }}) : () -> ()',
        "parallel serial",
    ),
    "while on one element": (
        loop(f"scf.while : () -> () {{ scf.condition(%p) }} do {{ {bump('%i')} scf.yield }}"),
        "parallel",
    ),
    "while on a shared element": (
        loop(f"scf.while : () -> () {{ scf.condition(%p) }} do {{ {bump('%c0')} scf.yield }}"),
        "unknown",
    ),
    "guard that leaves one iteration": (
        loop(f"%a = arith.cmpi sge, %i, %c2 : index\n%b = arith.cmpi slt, %i, %c3 : index\n"
             f"%g = arith.andi %a, %b : i1\nscf.if %g {{ {bump('%c0')} }}"),
        "parallel",
    ),
    "guard that leaves two": (
        loop(f"%a = arith.cmpi eq, %i, %c2 : index\n%b = arith.cmpi eq, %i, %c3 : index\n"
             f"%g = arith.ori %a, %b : i1\nscf.if %g {{ {bump('%c0')} }}"),
        "serial",
    ),
    "forall": (f"scf.forall (%i, %j) in (8, 8) {{ {bump('%i, %j', '%M', M)} }}", "parallel"),
    "racing forall": (f"scf.forall (%i, %j) in (8, 8) {{ {bump('%i')} }}", "serial"),
    "bound that was loaded": (
        f"%m = memref.load %I[%c0] : memref<?xindex>\n{loop(bump('%c0'), '%m')}",
        "serial",
    ),
    "bound that was overwritten": (
        "memref.store %c1, %I[%c0] : memref<?xindex>\n"
        f"%m = memref.load %I[%c0] : memref<?xindex>\n{loop(bump('%c0'), '%m')}",
        "unknown",
    ),
    "printing": (loop("vector.print %i : index"), "serial"),
}  # fmt: skip
ARGUMENTS = f"%M: {M}, %I: memref<?xindex>, %bytes: memref<64xi8>, %p: i1"


@pytest.mark.parametrize("name", PROGRAMS)
def test_verdict(name):
    body, expected = PROGRAMS[name]
    assert verdicts(body, ARGUMENTS) == expected


def test_the_programs_are_valid_mlir():
    chunks = [function(body, ARGUMENTS) for body, _ in PROGRAMS.values()]
    assert mlir_opt("// -----\n".join(chunks), "--split-input-file").count("@f(") == len(chunks)


def test_step_of_zero_is_unknown():
    (only,) = loops(loop(store("%i"), step="%c0"))
    assert (only.verdict, only.reason) == ("unknown", "its step is not positive")


def test_may_alias_drops_the_assumption_unless_the_program_promises():
    body = loop(f"%x = memref.load %A[%i] : {F}\nmemref.store %x, %B[%i] : {F}")
    assert any("share no memory" in text for text in pa.analyze(function(body)).assumptions)
    assert verdicts(body, may_alias=True) == "unknown"
    promised = body.replace("%A", "%a").replace("%B", "%b")
    promise = f"%a, %b = memref.distinct_objects %A, %B : {F}, {F}\n"
    assert verdicts(promise + promised, may_alias=True) == "parallel"


def test_ops_on_one_stream_keep_their_order_and_streams_are_independent():
    ops = pa.OpTable().declare("my.pop", reads=[0]).declare("my.stream", allocates=True)
    body = '%s = "my.stream"() : () -> !my.stream\n' + loop(
        '"my.pop"(%s) : (!my.stream) -> ()\n"my.pop"(%q) : (!my.stream) -> ()\n' + store("%i")
    )
    (only,) = loops(body, "%q: !my.stream", ops=ops)
    assert only.verdict == "serial"
    assert [d.source is d.sink for d in only.dependences] == [True, True]
