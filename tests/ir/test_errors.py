"""Bad input gets a located error, and input past a limit is refused by name."""

import random

import pytest

from polyaffine.ir import limits
from polyaffine.ir.reader import parse
from polyaffine.ir.source import Error
from tests.ir.trees import STANDARD_OPS, function
from tests.support.mutation import mutant
from tests.support.tools import mlir_opt

MAP = "affine_map<(i) -> (i)>"


def refusal(text):
    with pytest.raises(Error) as caught:
        parse(text, file="in.mlir")
    return caught.value.diagnostic


# Each error is expected at the ‸.
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%x = arith.addf %f, ‸%g : f32", "undefined value '%g'"),
        ("my.op ‸%g", "undefined value '%g'"),
        ("%x:2 = my.op  my.use ‸%x#2", "undefined value '%x#2'"),
        ("affine.for %i = 0 to 4 {}  my.use ‸%i", "undefined value '%i'"),
        ("%x = arith.addf ‸%x, %f : f32", "used before its definition"),
        ("my.graph { %x = ‸arith.addf %x, %f : f32 }", "depends on itself"),
        ("‸%f = arith.constant 1.0 : f32", "redefinition of value '%f'"),
        ("affine.for ‸%n = 0 to 4 {}", "redefinition of value '%n'"),
        ("cf.br ‸^nowhere", "undefined block '^nowhere'"),
        ("cf.br ^a  ^a: cf.br ^a  ‸^a:", "redefinition of block '^a'"),
        ("‸cf.br ^a  ^a(%x: f32):", "operands for ^a: 0, not 1"),
        ("%x = ‸affine.load %A[%n, %n] : memref<?xf32>", "subscripts: 2, not 1"),
        ("%x = ‸memref.load %A[] : memref<?xf32>", "subscripts: 0, not 1"),
        ("%x = ‸memref.load %A[%f] : memref<?xf32>", "%f to be an index"),
        ("%x = ‸memref.load %f[] : f32", "%f to be a ranked memref"),
        ("%x = affine.load %A[0] : ‸memref<4xf32>", "has type memref<?xf32>"),
        ("%x = affine.load %A[%n + ‸] : memref<?xf32>", "expected a value, found ']'"),
        (f"%x = affine.apply ‸{MAP}(%n, %n)", "wrong number of map operands"),
        (f'%x = ‸"affine.apply"() {{map = {MAP}}} : () -> index', "map operands: 0, not 1"),
        ('%x = ‸"affine.apply"() : () -> index', "needs the attribute 'map'"),
        ('%x = ‸"affine.apply"() {map = 3} : () -> index', "of the kind: affine map"),
        ("%x = affine.apply ‸#map(%n)", "undefined alias '#map'"),
        ("%x = affine.apply affine_map<(i) -> (‸j)>(%n)", "neither a dimension nor a symbol"),
        ("affine.for %i = 0 to ‸{}", "expected a loop bound"),
        ("%x = ‸scf.for %i = %n to %n step %n iter_args(%a = %f) -> f32 {}", "'scf.yield'"),
        ("affine.for %i = 0 to 4 { ‸affine.yield %f : f32 }", "operands: 1, not 0"),
        ("‸return  my.op", "must be the last op"),
        ("%x, %y = ‸arith.negf %f : f32", "has 1 results, but 2 are named"),
        ("%x = ‸memref.alloc() : memref<?xf32>", "dynamic sizes: 0, not 1"),
        ('%x = ‸"memref.alloc"(%n) : (index) -> memref<?xf32>', "operandSegmentSizes"),
        ("%x = ‸memref.subview %A[0, 0] [1] [1] : memref<?xf32> to memref<1xf32>", "2, not 1"),
        ('‸"scf.if"(%n) : (index) -> ()', "regions: 0, not 2"),
        ("%x = arith.constant ‸256 : i8", "does not fit in i8"),
        ("my.op ‸(%n]", "'(' is not closed"),
        ("my.op %n‸)", "')' closes nothing"),
        ('my.op ‸"text', "string is not closed"),
        ("my.op‸\xa0%n", "U+00A0"),
        (f"%x = arith.constant ‸{'9' * 5000} : index", "limit of 1000 digits"),
        (f"%x = affine.load %A[‸%n{' mod 2' * 200}] : memref<?xf32>", "limit of 100"),
        (f"%x = affine.load %A[‸%n{' + 1' * 60000}] : memref<?xf32>", "limit of 100000 tokens"),
        ("‸%x:99999999 = my.op", "from 1 to 10000 results"),
    ],
    ids=lambda text: text[:50],
)
def test_errors_point_at_the_fault(body, message):
    diagnostic = refusal(function(body.replace("‸", "")))
    assert message in diagnostic.message
    assert diagnostic.location == ("in.mlir", 2, body.index("‸") + 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("func.func private @f()\nfunc.func private @f()", "symbol '@f'; if the file holds"),
        (f"#a = {MAP}\n#a = {MAP}", "--split-input-file"),
        ("%x = my.op\n%x = my.op", "--split-input-file"),
        ("func.func @f() {", "'{' is not closed"),
        ("int main() { return 0; }", "expected an op"),
        (b"ML\xefR\x0d".decode(errors="surrogateescape"), "mlir-opt in.mlir -o"),
        ("module {}".encode("utf-16").decode(errors="surrogateescape"), "UTF-16"),
        ("module {}".encode("utf-16-be").decode(), "UTF-16"),
        ("module {}\0", "NUL bytes"),
        ("my.op {" * 5000, "regions nest deeper than the limit of 100"),
        ("#a = " + "[" * 5000, "limit of 64"),
        ("#a = affine_map<() -> (" + "(-" * 5000, "limit of 64"),
        ("!a = " + "memref<" * 500 + "f32" + ">" * 500, "limit of 64"),
        ("!a = " + "() -> (" * 5000, "limit of 64"),
        ("#a0 = 1 " + "".join(f"#a{k + 1} = [#a{k}, #a{k}] " for k in range(60)), "expands"),
        ("#a0 = 1 " + "".join(f"#a{k + 1} = [#a{k}] " for k in range(5000)), "limit of 64"),
    ],
    ids=lambda text: ascii(text[:40]),
)
def test_refusals_name_their_cause(text, message):
    assert message in refusal(text).message


def test_file_size(monkeypatch):
    monkeypatch.setattr(limits, "FILE_SIZE", 5)
    assert "larger than the limit of 5" in refusal("module {}").message


@pytest.mark.parametrize(
    "opener", ["affine.for %i{} = 0 to 2 {{", "my.op {{", "memref.alloca_scope {{"]
)
def test_all_limits_can_be_reached_at_once(opener):
    regions, brackets = limits.REGION_DEPTH - 1, limits.BRACKET_DEPTH - 1
    load = f"%x = affine.load %A[{'(' * brackets}%n{')' * brackets}] : memref<?xf32>"
    body = "".join(map(opener.format, range(regions))) + load + "}" * regions
    assert len(list(parse(function(body)).walk())) == regions + 4


def test_nested_ops_in_an_unknown_form_are_not_read_again_and_again():
    body = "%x = tensor.generate { " * 60 + "} : tensor<1xf32> (new) " * 60
    assert len(list(parse(function(body)).walk())) == 63


def mutants(text, generator, count):
    """Yield single functions of `text`, each with a few changes."""
    header, *functions = text.split("func.func" if "func.func @" in text else '"func.func"')
    keyword = "func.func" if "func.func @" in text else '"func.func"'
    aliases = "".join(line for line in header.splitlines(True) if line[0] in "#!")
    for _ in range(count):
        yield aliases + mutant(keyword + generator.choice(functions), generator)


@pytest.mark.parametrize("generic", [False, True])
def test_mutated_text_is_read_or_refused(generic):
    text = STANDARD_OPS.read_text()
    text = mlir_opt(text, "--mlir-print-op-generic") if generic else text
    outcomes = set()
    for changed in mutants(text, random.Random(1), 400):
        try:
            outcomes.add(str(parse(changed)) == changed)
        except Error as error:
            outcomes.add(error.diagnostic.location and "located")
    assert outcomes == {True, "located"}
