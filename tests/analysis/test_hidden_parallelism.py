"""Reductions, private copies, conditions and symbolic strides, with their near misses."""

import islpy as isl
import pytest

import polyaffine as pa
from tests.support.snippets import F, bump, loop, loops, store, verdicts
from tests.support.tools import CASES


def update(combine, index="%c0", after=""):
    return f"""%x = memref.load %A[%i] : {F}
               %s = memref.load %B[{index}] : {F}
               {combine}
               memref.store %t, %B[{index}] : {F}
               {after}"""


ADD = "%t = arith.addf %s, %x : f32"
INDEX = "%j = memref.load %I[%i] : memref<?xindex>\n"
ARGUMENTS = "%I: memref<?xindex>, %m: index"


@pytest.mark.parametrize(
    ("combine", "combiner"),
    [
        (ADD, "addf"),
        ("%t = arith.subf %s, %x : f32", "addf"),
        ("%u = arith.mulf %x, %s : f32\n%t = arith.mulf %u, %x : f32", "mulf"),
        ("%t = math.fma %x, %x, %s : f32", "addf"),
        ("%c = arith.cmpf olt, %x, %s : f32\n%t = arith.select %c, %x, %s : f32", "minnumf"),
        ("%c = arith.cmpf olt, %s, %x : f32\n%t = arith.select %c, %x, %s : f32", "maxnumf"),
    ],
)
def test_reduction_through_memory(combine, combiner):
    (only,) = loops(loop(update(combine)))
    assert (only.verdict, only.reductions) == ("reduction", (("%B", combiner),))


@pytest.mark.parametrize(
    "body",
    [
        update("%t = arith.subf %x, %s : f32"),
        update("%t = arith.addf %s, %s : f32"),
        update("%u = arith.mulf %s, %x : f32\n%t = arith.addf %u, %x : f32"),
        update(ADD, after=f"memref.store %t, %A[%i] : {F}"),
        update(ADD, after=f"%y = memref.load %B[%i] : {F}"),
        update(f"{ADD}\n%p = memref.load %B[%c0] : {F}\n%q = arith.addf %p, %v : f32\n"
               f"memref.store %q, %B[%c0] : {F}"),
        update("%c = arith.cmpf olt, %x, %s : f32\n%t = arith.select %c, %v, %s : f32"),
    ],
)  # fmt: skip
def test_near_miss_is_no_reduction(body):
    assert verdicts(loop(body)) == "serial"


def test_histogram_is_a_reduction_and_a_scatter_is_not_private():
    body = loop(INDEX + update(ADD, "%j")) + loop(INDEX + store("%j"))
    histogram, scatter = loops(body, ARGUMENTS)
    assert (histogram.verdict, scatter.verdict) == ("reduction", "unknown")
    assert scatter.blocker.name == "memref.load"


def test_accumulator_passes_through_inner_loops_and_branches():
    body = f"""%r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %v) -> f32 {{
                 %q = scf.for %j = %c0 to %n step %c1 iter_args(%b = %a) -> f32 {{
                   %x = memref.load %A[%j] : {F}
                   %c = arith.cmpf ogt, %x, %v : f32
                   %t = scf.if %c -> f32 {{
                     %u = arith.addf %b, %x : f32
                     scf.yield %u : f32
                   }} else {{ scf.yield %b : f32 }}
                   scf.yield %t : f32
                 }}
                 scf.yield %q : f32
               }}"""
    assert verdicts(body) == "reduction reduction"
    assert verdicts(body.replace("else { scf.yield %b", "else { scf.yield %x")) == "serial serial"


@pytest.mark.parametrize(
    ("filled", "read", "verdict"),
    [("%m", "%m", "privatizable"), ("%c8", "%c4", "privatizable"), ("%c4", "%c8", "serial"),
     ("%m", "%n", "serial")],
)  # fmt: skip
def test_scratch_must_be_filled_before_it_is_read(filled, read, verdict):
    body = loop(store("%j", "%B"), filled, variable="%j") + loop(
        bump("%j", "%B"), read, variable="%j"
    )
    assert loops(loop(body), ARGUMENTS)[0].verdict == verdict


@pytest.mark.parametrize(
    ("after", "verdict"), [("", "privatizable"), (f"%y = memref.load %t[%c0] : {F}", "unknown")]
)
def test_write_under_a_data_dependent_guard_is_private_only_if_dead(after, verdict):
    body = f"""%x = memref.load %A[%i] : {F}
               %c = arith.cmpf ogt, %x, %v : f32
               scf.if %c {{ {store("%c0", "%t")} {bump("%c0", "%t")} }}"""
    assert verdicts(f"%t = memref.alloc(%n) : {F}\n{loop(body)}\n{after}") == verdict


SHIFT = loop(f"%j = arith.addi %i, %m : index\n%x = memref.load %A[%i] : {F}\n{store('%j')}")


def test_condition_is_exact_and_short():
    condition = loops(SHIFT, ARGUMENTS)[0].parallel_when
    assert (str(condition), condition.exact) == ("m = 0 or |m| >= n", True)
    assert condition.set.is_equal(isl.Set("[n, m] -> { : m = 0 or m >= n or m <= -n }"))


def test_condition_is_left_out_if_it_only_says_that_the_loop_runs_once():
    assert loops(loop(bump("%c0")))[0].parallel_when is None


@pytest.mark.parametrize(
    ("assume", "verdict"),
    [("m >= n", "parallel"), ("%m = 0 or m <= -n", "parallel"), ("0 < m < 4", "serial")],
)
def test_assumption(assume, verdict):
    assert verdicts(SHIFT, ARGUMENTS, assume=assume) == verdict


@pytest.mark.parametrize(
    "assume", ["q > 0", "n >", "n", "n > 1 and n < 1", "n > 1.5", "n.x(1) > 0"]
)
def test_bad_assumption_is_refused(assume):
    with pytest.raises(pa.Error, match="cannot assume"):
        loops(SHIFT, ARGUMENTS, assume=assume)


def test_symbolic_stride_needs_the_bounds_to_agree():
    text = (CASES / "flat-index-symbolic-stride.mlir").read_text()
    wider = text.replace("0 to %w", "0 to affine_map<()[s] -> (s + 1)>()[%w]")
    assert [x.verdict == "parallel" for x in pa.analyze(wider).loops] == [False, True]
    flat = f"%r = arith.muli %i, %m : index\n%k = arith.addi %r, %j : index\n{bump('%k')}"
    outer, _ = loops(loop(loop(flat, variable="%j"), "%c8"), ARGUMENTS)
    assert (outer.verdict, str(outer.parallel_when)) == ("serial", "|m| >= n")


def test_three_symbolic_dimensions():
    body = f"""%a = affine.linearize_index [%i, %j, %k] by (%m, %n) : index\n{bump("%a")}"""
    nest = loop(loop(loop(body, variable="%k"), "%m", variable="%j"), "%c8")
    assert verdicts(nest, ARGUMENTS) == "parallel parallel parallel"


@pytest.mark.parametrize(("size", "verdict"), [("%m", "parallel"), ("%c8", "serial")])
def test_symbolic_tile_size(size, verdict):
    tile = loop(f"%k = arith.addi %i, %j : index\n{bump('%k')}", size, variable="%j")
    assert verdicts(loop(tile, step="%m"), ARGUMENTS) == f"{verdict} parallel"
