"""Counts the run-time alias checks left by polyaffine and by MLIR's dealloc simplification.

    python benchmarks/deallocs.py [--programs N] [--verify]

An op with n entries and r retained values needs n(n-1)/2 + nr pointer comparisons. Inputs on which
MLIR's pass crashes are left out of the counts. The exit status is 1 if polyaffine leaves more than
MLIR on any input.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # The generators are test code.

from polyaffine.ir.reader import parse
from polyaffine.transforms.deallocs import simplify_deallocs
from tests.support.dealloc_programs import (
    SPLIT,
    alias_checks,
    alias_checks_after_mlir,
    explicit_programs,
    owned_programs,
)
from tests.support.heap import assert_same_frees
from tests.support.tools import mlir_opt, shared

KERNELS = ("next-attention-loop", "subgraph0_decode_simplify")
ROW = "{:<26} {:>6} {:>12} {:>7} {:>6} {:>10} {:>8}"


def compare(name: str, texts: list[str], verify: bool) -> int:
    """Print one row, and return on how many inputs polyaffine leaves more checks."""
    modules = [parse(text) for text in texts]
    simplified = [simplify_deallocs(module) for module in modules]
    mlir_opt(SPLIT.join(map(str, simplified)), "--split-input-file")
    if verify:
        for before, after in zip(modules, simplified, strict=True):
            assert_same_frees(before, after)
    counts = [
        (alias_checks(module), theirs, alias_checks(own))
        for module, own in zip(modules, simplified, strict=True)
        if (theirs := alias_checks_after_mlir(str(module))) is not None
    ]
    totals = map(sum, zip(*counts, strict=True))
    more = sum(ours > theirs for _, theirs, ours in counts)
    print(ROW.format(name, len(texts), len(texts) - len(counts), *totals, more))
    return more


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--programs", type=int, default=300, help="generated programs of each kind")
    parser.add_argument("--verify", action="store_true", help="also run them on every input")
    options = parser.parse_args()
    seeds = range(options.programs)
    print(ROW.format("", "inputs", "MLIR crashes", "before", "MLIR", "polyaffine", "worse on"))
    worse = compare("generated, ownership pass", owned_programs(seeds), options.verify)
    worse += compare("generated dealloc ops", explicit_programs(seeds), options.verify)
    for kernel in KERNELS:
        text = shared(f"corpus/buddy-mlir/{kernel}.mlir").read_text()
        worse += compare(kernel, [mlir_opt(text, "--ownership-based-buffer-deallocation")], False)
    return 1 if worse else 0


if __name__ == "__main__":
    sys.exit(main())
