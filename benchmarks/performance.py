"""Times polyaffine beside mlir-opt, and checks how it scales. Prints docs/performance.md's tables.

Each ratio is the median over alternating runs of both programs, pinned to one core.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polyaffine as pa

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.support import workloads  # noqa: E402
from tests.support.tools import SHARED, mlir_opt, tool  # noqa: E402

CORPUS = SHARED / "corpus"
POLYAFFINE = [sys.executable, "-m", "polyaffine"]


def measure(command):
    """Return the seconds that `command` takes, and its peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def analyze(path, *flags):
    return [*POLYAFFINE, "analyze", "--format", "json", str(path), *flags]


def peer(path, *flags):
    return [tool("mlir-opt"), "-affine-parallelize", str(path), *flags]


def alternate(first, second, runs):
    """Return the median seconds of each, the median of their ratio, and the first's memory."""
    pairs = [(first(), second()) for _ in range(runs)]
    ours, theirs = ([pair[k][0] for pair in pairs] for k in (0, 1))
    ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
    return statistics.median(ours), statistics.median(theirs), ratio, pairs[0][0][1]


def beside(ours, theirs, runs):
    return alternate(lambda: measure(ours), lambda: measure(theirs), runs)


def in_process(path):
    start = time.perf_counter()
    pa.analyze(path).report()
    return time.perf_counter() - start, 0


def row(name, ours, theirs, ratio, memory):
    size = f"{memory:.0f} MB" if memory else ""
    print(f"| {name} | {ours:.3f} s | {theirs:.3f} s | {ratio:.2f} | {size} |", flush=True)


def medians(rows):
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def against_mlir_opt(folder, runs):
    print("| Workload | polyaffine | mlir-opt | Ratio | Memory |\n|---|---|---|---|---|")
    path = folder / "input.mlir"
    path.write_text(workloads.unrolled_nest(256))
    row("A nest unrolled 256 times", *beside(analyze(path), peer(path), min(runs, 3)))
    if not CORPUS.is_dir():
        return
    kernels = sorted(CORPUS.glob("polybench/affine/*.mlir"))
    passes = "-pass-pipeline=builtin.module(func.func(affine-loop-unroll{unroll-factor=-1}),canonicalize)"  # noqa: E501
    path.write_text("// -----\n".join(mlir_opt(k.read_text(), passes) for k in kernels))
    split = "--split-input-file"
    row("PolyBench, unrolled", *beside(analyze(path, split), peer(path, split), runs))
    model = (CORPUS / "buddy-mlir/subgraph0_decode_bufferize.mlir").read_text()
    path.write_text(mlir_opt(model, "-convert-linalg-to-affine-loops"))
    row("A model of 4,193 loops", *beside(analyze(path), peer(path), runs))
    row("One PolyBench kernel", *medians(beside(analyze(k), peer(k), 3) for k in kernels))
    warm = (alternate(lambda k=k: in_process(k), lambda k=k: measure(peer(k)), 3) for k in kernels)
    row("One PolyBench kernel, by `pa.analyze`", *medians(warm))
    rewrite = [*POLYAFFINE, "opt", "--parallelize", str(path)]
    ratio = beside(rewrite, analyze(path), runs)[2]
    print(f"\nOn the model, `opt --parallelize` takes {ratio:.2f} times as long as `analyze`.")


def scaling(folder, runs):
    print("\n| Ten times the | From | Time | Memory |\n|---|---|---|---|")
    small, large = folder / "small.mlir", folder / "large.mlir"
    for name, make, size in (
        ("unroll factor", workloads.unrolled_nest, 1000),
        ("nests", workloads.many_nests, 300),
        ("functions", workloads.many_functions, 300),
        ("trip count", workloads.long_nest, 10**9),
    ):
        small.write_text(make(size))
        large.write_text(make(size * 10))
        _, _, ratio, memory = beside(analyze(large), analyze(small), runs)
        growth = memory / measure(analyze(small))[1]
        print(f"| {name} | {size:,} | {ratio:.1f} times | {growth:.1f} times |", flush=True)
    large.write_text(workloads.with_weights(100_000_000))
    seconds, memory = measure(analyze(large))
    print(f"\nA 100 MB file that is mostly one constant takes {seconds:.1f} s and {memory:.0f} MB.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    runs = parser.parse_args().runs
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        against_mlir_opt(Path(folder), runs)
        scaling(Path(folder), min(runs, 3))


if __name__ == "__main__":
    main()
