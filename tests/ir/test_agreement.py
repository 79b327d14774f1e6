"""The tree depends neither on the form of the ops nor on the layout of the text."""

import re

import pytest

from polyaffine.ir.reader import parse
from polyaffine.ir.syntax.lexer import tokenize
from tests.ir.trees import STANDARD_OPS, assert_same, respaced
from tests.support.tools import ToolError, corpus, mlir_opt

GENERIC = "--mlir-print-op-generic"
MARKER = "// -----"
BETWEEN_OPS = r"(\{ )?(\^\S+ (\(.*\) )?: )*(\} )?"
AT_TOP = rf"{BETWEEN_OPS}|([#!]\S+ =|\{{-#).*"


def assert_tiled(module):
    """Check that only labels, aliases, resources and comments lie between the ops of a block."""
    text = module.source.text
    for op in module.walk():
        for region in op.regions:
            inner = [child for block in region.blocks for child in block.ops]
            edges = [region.start, *(edge for o in inner for edge in (o.start, o.end)), region.end]
            assert op.start <= edges[0] and edges == sorted(edges) and edges[-1] <= op.end
            for start, end in zip(edges[::2], edges[1::2], strict=True):
                gap = " ".join(tokenize(text[start:end]).texts)
                assert re.fullmatch(BETWEEN_OPS if op.block else AT_TOP, gap), (op, gap)


def variants(text):
    chunks = re.split(rf"(?m)^\s*{MARKER}.*", text)
    yield "\ufeff" + text.replace("\n", " // é\r\n").replace("  ", "\t")
    for gap in (" ", "\n"):
        yield f"\n{MARKER}\n".join(respaced(chunk, gap) for chunk in chunks)


def assert_agree(module, other, **options):
    for ours, theirs in zip(module.units, other.units, strict=True):
        assert_same(ours, theirs, **options)


def test_standard_ops_agree_with_their_generic_form():
    text = STANDARD_OPS.read_text()
    module = parse(text)
    assert [op for op in module.walk() if not op.spec] == []
    assert_tiled(module)
    assert_agree(module, parse(mlir_opt(text, GENERIC, "--mlir-print-debuginfo")), generic=True)
    assert_agree(module, parse(mlir_opt(text, "--mlir-print-local-scope")), generic=True)
    assert_agree(module, parse(mlir_opt(text, "--mlir-print-debuginfo")), generic=True)


@pytest.mark.parametrize("flags", [None, [GENERIC, "--mlir-print-debuginfo"]])
def test_standard_ops_in_any_layout(flags):
    text = mlir_opt(STANDARD_OPS.read_text(), *flags) if flags else STANDARD_OPS.read_text()
    for variant in variants(text):
        assert_agree(parse(text), parse(variant))


@pytest.mark.parametrize("path", corpus(), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_corpus(path):
    text = path.read_bytes().decode()
    module = parse(text, file=path.name, split=True)
    assert str(module) == text
    assert_tiled(module)
    if len(text) < 12_000:
        for variant in variants(text):
            assert_agree(module, parse(variant, split=True))
    try:
        generic = mlir_opt(text, GENERIC, "--split-input-file")
    except ToolError:
        return  # It is in another version of MLIR, or in a dialect that mlir-opt lacks.
    assert_agree(module, parse(generic, split=True), generic=True)
