"""Times polyaffine beside mlir-opt, and checks how it scales. Rewrites docs/performance.md.

Each ratio is the median over alternating runs of both programs, pinned to one core.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polyaffine as pa
from benchmarks import machine, markdown, publish
from tests.support import workloads
from tests.support.tools import ROOT, SHARED, mlir_opt, tool

CORPUS = SHARED / "corpus"
UNROLL = (
    "-pass-pipeline=builtin.module(func.func(affine-loop-unroll{unroll-factor=-1}),canonicalize)"
)
# A child's peak memory starts from its parent's, so a small process launches each one.
LAUNCHER = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(status != 0)
"""
POLYAFFINE = [sys.executable, "-m", "polyaffine"]


def measure(command):
    """Return the seconds that `command` takes, and its peak memory in MB."""
    launch = [sys.executable, "-S", "-c", LAUNCHER, *command]
    seconds, kilobytes = subprocess.check_output(launch, stderr=subprocess.DEVNULL).split()
    return float(seconds), int(kilobytes) / 1024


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


def row(name, target, ours, theirs, ratio, memory):
    speed = f"{ratio:.1f} times the time" if ratio > 1 else f"{1 / ratio:.1f} times faster"
    size = f"{memory:.0f} MB" if memory else ""
    return [name, f"{ours:.3f} s", f"{theirs:.3f} s", speed, target, size]


def medians(rows):
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def against_mlir_opt(path, runs):
    rows = [["Workload", "polyaffine", "mlir-opt", "Ratio", "Target", "Memory"]]

    def add(name, target, text, *flags, runs=runs):
        path.write_text(text)
        rows.append(row(name, target, *beside(analyze(path, *flags), peer(path, *flags), runs)))

    add("A nest unrolled 256 times", "20 times faster", workloads.unrolled_nest(256), runs=3)
    kernels = sorted(CORPUS.glob("polybench/affine/*.mlir"))
    unrolled = (mlir_opt(kernel.read_text(), UNROLL) for kernel in kernels)
    add("PolyBench, unrolled", "no slower", "// -----\n".join(unrolled), "--split-input-file")
    model = (CORPUS / "buddy-mlir/subgraph0_decode_bufferize.mlir").read_text()
    add("A model of 4,193 loops", "4 times", mlir_opt(model, "-convert-linalg-to-affine-loops"))
    cold = (beside(analyze(kernel), peer(kernel), 3) for kernel in kernels)
    rows.append(row("One PolyBench kernel", "4 times", *medians(cold)))
    warm = (alternate(lambda k=k: in_process(k), lambda k=k: measure(peer(k)), 3) for k in kernels)
    rows.append(row("The same, by `pa.analyze`", "5 times faster", *medians(warm)))
    ratio = beside([*POLYAFFINE, "opt", "--parallelize", str(path)], analyze(path), runs)[2]
    rewrite = f"On the model, `opt --parallelize` takes {ratio:.2f} times as long as `analyze`."
    return f"{markdown(rows)}\n\n{rewrite}"


def scaling(small, large):
    rows = [["Ten times the", "From", "Time", "Memory"]]
    for name, make, size in (
        ("unroll factor", workloads.unrolled_nest, 1000),
        ("nests", workloads.many_nests, 1000),
        ("functions", workloads.many_functions, 1000),
        ("trip count", workloads.long_nest, 10**9),
    ):
        small.write_text(make(size))
        large.write_text(make(size * 10))
        _, _, ratio, memory = beside(analyze(large), analyze(small), 3)
        growth = memory / measure(analyze(small))[1]
        rows.append([name, f"{size:,}", f"{ratio:.1f} times", f"{growth:.1f} times"])
    large.write_text(workloads.with_weights(100_000_000))
    seconds, memory = measure(analyze(large))
    weights = (
        f"A 100 MB file that is mostly one constant takes {seconds:.1f} s and {memory:.0f} MB."
    )
    return f"{markdown(rows)}\n\n{weights}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    runs = parser.parse_args().runs
    # An installed package has its bytecode, whatever PYTHONDONTWRITEBYTECODE says.
    compileall.compile_dir(ROOT / "polyaffine", quiet=1)
    sections = {"machine": f"Measured with {machine()}."}
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.mlir"), Path(folder, "large.mlir")
        if CORPUS.is_dir():
            sections["speed"] = against_mlir_opt(large, runs)
        sections["scaling"] = scaling(small, large)
    publish("performance.md", sections)


if __name__ == "__main__":
    main()
