"""The must/may/no query, on chosen cases and against what running shows."""

from collections import Counter
from functools import cache
from itertools import combinations

import pytest

from polyaffine.ir.reader import parse
from polyaffine.ir.source import Error
from polyaffine.memory.aliasing import MAX_CALL_DEPTH, Aliasing, alias
from tests.support.dealloc_programs import explicit_programs
from tests.support.heap import Run, every_input
from tests.support.tools import mlir_opt

T = "memref<4xf32>"
HALF = "memref<2xf32, strided<[1], offset: ?>>"
PROGRAM = f"""
memref.global @g : {T}
memref.global @h : {T}
func.func private @outside({T}) -> {T}
func.func private @pair(%x: {T}) -> ({T}, {T}, {T}, {T}) {{
  %first = memref.alloc() : {T}
  %second = memref.alloc() : {T}
  return %first, %second, %first, %x : {T}, {T}, {T}, {T}
}}
func.func private @fetch(%from: memref<{T}>) -> {T} {{
  %got = memref.load %from[] : memref<{T}>
  return %got : {T}
}}
func.func private @forever(%y: {T}) -> {T} {{
  %again = call @forever(%y) : ({T}) -> {T}
  return %again : {T}
}}
func.func @f(%A: {T}, %B: {T}, %p: i1, %q: i1, %n: index, %slot: memref<{T}>) {{
  %a = memref.alloc() : {T}
  %b = memref.alloc() : {T}
  %stored = memref.alloc() : {T}
  %later = memref.alloc() : {T}
  %view = memref.subview %a[%n] [2] [1] : {T} to {HALF}
  %g = memref.get_global @g : {T}
  %g2 = memref.get_global @g : {T}
  %h = memref.get_global @h : {T}
  %ab = arith.select %p, %a, %b : {T}
  %ba = arith.select %p, %b, %a : {T}
  %other = arith.select %q, %b, %a : {T}
  %true = arith.constant true
  %surely = arith.select %true, %a, %b : {T}
  %dA, %dB = memref.distinct_objects %A, %B : {T}, {T}
  %low = memref.subview %A[%n] [2] [1] : {T} to {HALF}
  %high = memref.subview %B[%n] [2] [1] : {T} to {HALF}
  %dlow, %dhigh = memref.distinct_objects %low, %high : {HALF}, {HALF}
  %dwhole, %dpart = memref.distinct_objects %A, %high : {T}, {HALF}
  %bytes = memref.alloc() : memref<64xi8>
  %cut = memref.view %bytes[%n][] : memref<64xi8> to {T}
  %recut = memref.view %bytes[%n][] : memref<64xi8> to {T}
  %either = arith.select %p, %recut, %B : {T}
  %dcut, %deither = memref.distinct_objects %cut, %either : {T}, {T}
  memref.store %stored, %slot[] : memref<{T}>
  %loaded = memref.load %slot[] : memref<{T}>
  %fetched = call @fetch(%slot) : (memref<{T}>) -> {T}
  memref.store %later, %slot[] : memref<{T}>
  %refetched = call @fetch(%slot) : (memref<{T}>) -> {T}
  %unknown = call @outside(%A) : ({T}) -> {T}
  %r:4 = call @pair(%A) : ({T}) -> ({T}, {T}, {T}, {T})
  %s:4 = call @pair(%B) : ({T}) -> ({T}, {T}, {T}, {T})
  %never = call @forever(%A) : ({T}) -> {T}
  %old, %new, %same = scf.for %i = %n to %n step %n iter_args(%u = %a, %v = %b, %w = %A)
      -> ({T}, {T}, {T}) {{
    %made = memref.alloc() : {T}
    scf.yield %v, %made, %w : {T}, {T}, {T}
  }}
  %grown = memref.realloc %b : {T} to memref<8xf32>
  return
}}
"""


def ask(module, a, b):
    values = [*module.mentions.values(), *(value for op in module.walk() for value in op.results)]
    named = {value.name: value for value in values}
    return alias(module, named[a], named[b])


@cache
def example():
    return parse(PROGRAM)


def test_the_example_is_valid_mlir():
    assert "realloc" in mlir_opt(PROGRAM)


@pytest.mark.parametrize(
    ("a", "b", "answer", "reason"),
    [
        ("%A", "%B", "may", "caller may pass one buffer"),
        ("%A", "%g", "may", "global @g"),
        ("%A", "%a", "no", "%a is allocated"),
        ("%a", "%view", "must", "views of %a"),
        ("%g", "%g2", "must", "@g"),
        ("%g", "%h", "no", "different globals"),
        ("%a", "%g", "no", "%a is allocated"),
        ("%ab", "%a", "may", "on one path"),
        ("%ab", "%ba", "no", ""),
        ("%ab", "%other", "may", ""),
        ("%surely", "%a", "must", ""),
        ("%dA", "%dB", "no", "promises"),
        ("%dA", "%A", "must", ""),
        ("%dlow", "%dhigh", "may", ""),
        ("%dwhole", "%dpart", "may", "caller may pass one buffer"),
        ("%dcut", "%deither", "may", ""),
        ("%loaded", "%stored", "may", "memref.load"),
        ("%loaded", "%a", "no", "never escapes"),
        ("%loaded", "%later", "no", "not used until"),
        ("%fetched", "%refetched", "may", ""),
        ("%refetched", "%later", "may", ""),
        ("%unknown", "%B", "may", "func.call"),
        ("%unknown", "%a", "no", ""),
        ("%r#0", "%r#1", "no", ""),
        ("%r#0", "%r#2", "must", ""),
        ("%r#0", "%s#0", "no", ""),
        ("%r#3", "%A", "must", ""),
        ("%r#3", "%s#3", "may", "caller"),
        ("%never", "%A", "may", "recursion"),
        ("%old", "%new", "no", ""),
        ("%u", "%made", "no", ""),
        ("%old", "%b", "may", ""),
        ("%same", "%A", "must", ""),
        ("%old", "%made", "may", "never in scope together"),
        ("%made", "%same", "no", "no origin in common"),
        ("%x", "%a", "may", "never in scope together"),
        ("%grown", "%b", "may", ""),
        ("%grown", "%A", "no", ""),
    ],
)
def test_answers_and_reasons(a, b, answer, reason):
    found = ask(example(), a, b)
    assert found.answer == ask(example(), b, a).answer == answer
    assert reason in found.reason


@pytest.mark.parametrize(
    "merge",
    [
        f"""cf.cond_br %p, ^join(%a : {T}), ^other
        ^other: "my.br"(%A)[^join] : ({T}) -> ()
        ^join(%x: {T}):""",
        f"""%x = scf.execute_region -> {T} {{
          cf.cond_br %p, ^good, ^bad
        ^bad: "my.trap"() : () -> ()
        ^good: scf.yield %a : {T} }}""",
    ],
)
def test_a_buffer_is_not_lost_where_it_meets_an_unknown_branch(merge):
    module = parse(f"""func.func @f(%A: {T}, %p: i1, %slot: memref<{T}>) {{
      %a = memref.alloc() : {T}
      {merge}
      memref.store %x, %slot[] : memref<{T}>
      %y = memref.load %slot[] : memref<{T}>
      return }}""")
    assert ask(module, "%a", "%x").answer == ask(module, "%a", "%y").answer == "may"


def test_a_value_that_is_no_memref_or_of_another_module_is_refused():
    with pytest.raises(Error, match="%n is no memref"):
        ask(example(), "%n", "%A")
    stranger = next(iter(parse(PROGRAM).mentions.values()))
    with pytest.raises(Error, match="not both values of this module"):
        alias(example(), stranger, stranger)


def test_exponentially_many_paths_are_not_enumerated():
    steps = (
        f"%x{k + 1} = arith.select %p, %x{k}, %y{k} : {T}\n"
        f"%y{k + 1} = arith.select %q, %y{k}, %x{k} : {T}\n"
        for k in range(1000)
    )
    module = parse(f"""func.func @f(%A: {T}, %p: i1, %q: i1) {{
      %x0 = memref.alloc() : {T}
      %y0 = memref.alloc() : {T}
      {"".join(steps)} return }}""")
    assert ask(module, "%x1000", "%A").answer == "no"


@pytest.mark.parametrize(("depth", "answer"), [(MAX_CALL_DEPTH - 1, "must"), (500, "may")])
def test_each_function_is_searched_once_down_to_a_stated_depth(depth, answer):
    functions = (
        f"""func.func @f{k + 1}(%x{k + 1}: {T}) -> {T} {{
          %y = call @f{k}(%x{k + 1}) : ({T}) -> {T}
          %z{k + 1} = call @f{k}(%y) : ({T}) -> {T}
          return %z{k + 1} : {T} }}"""
        for k in range(depth)
    )
    module = parse(f"func.func @f0(%x: {T}) -> {T} {{ return %x : {T} }}" + "\n".join(functions))
    assert ask(module, f"%x{depth}", f"%z{depth}").answer == answer


def test_no_run_contradicts_an_answer():
    answers = Counter()
    for text in explicit_programs(range(40)):
        module = parse(text)
        aliasing = Aliasing(module.units[0], module.table)
        seen = set()

        def watch(op, values, seen=seen):
            if op.name == "bufferization.dealloc":
                memrefs = [value for value in op.operands if value.type.kind == "memref"]
                seen.update((a, b, values[a] == values[b]) for a, b in combinations(memrefs, 2))

        for arguments in every_input(module, trips=(0, 3)):
            Run(module, arguments, watch)
        for a, b, is_same in seen:
            found = aliasing.query(a, b)
            assert found.answer != ("no" if is_same else "must"), f"{a} {b}: {found}\n{text}"
            answers[found.answer] += 1
    assert min(answers[answer] for answer in ("must", "may", "no")) > 100
