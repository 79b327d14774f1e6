"""Regenerates the tables and the plot of docs/precision.md.

    python -m benchmarks.precision [--nests N] [--no-write]

It compares the dependence tests on PolyBench (if ../shared/corpus is there), the named kernels and
generated nests, and checks the graph of each nest against enumeration. The exit status is 1 if the
exact test has a false dependence, or if any test but MLIR's is unsound.
"""

import argparse
import os
import sys
from collections import Counter

from benchmarks import machine, markdown, publish
from polyaffine.precision.harness import compare
from polyaffine.precision.scores import Comparison
from polyaffine.report.precision import score_table, summary, tally_table
from polyaffine.report.precision_plot import precision_plot
from tests.support.enumeration import check_nest
from tests.support.tools import ROOT, SHARED

PLOT = ROOT / "docs" / "precision.svg"
POLYBENCH = SHARED / "corpus" / "polybench"


def section(comparison: Comparison, seconds: float) -> str:
    scores = comparison.scores()
    exact = scores["exact"]
    parts = [f"{summary(exact)}. The whole comparison takes {seconds:.0f} s of CPU."]
    parts.append(markdown(score_table(scores)))
    if exact.traced.not_seen:
        parts.append("Against `exact`, which also settles what the run could not:")
        parts.append(markdown(tally_table({t: s.against_exact for t, s in scores.items()})))
        parts.append(
            f"On the {exact.common.queries} queries that every test takes, against the run:"
        )
        parts.append(markdown(tally_table({t: s.common for t, s in scores.items()})))
    return "\n\n".join(parts)


def cpu_seconds() -> float:
    """Return the time used so far, that of mlir-opt included."""
    return sum(os.times()[:4])


def enumeration(nests: int) -> str:
    counts = sum(map(check_nest, range(nests)), Counter())
    compared = ", ".join(f"{count:,} {what}" for what, count in counts.items())
    return f"Compared, with no difference: {compared}."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nests", type=int, default=1000)
    parser.add_argument("--no-write", action="store_true", help="only print the tables")
    arguments = parser.parse_args()
    suites = {f"PolyBench, {form}": {"paths": POLYBENCH / form} for form in ("affine", "scf")}
    suites = suites if POLYBENCH.is_dir() else {}
    suites |= {"named kernels": {"kernels": True}, "generated": {"generated": arguments.nests}}
    sections, plotted, is_right = {}, [], True
    for name, options in suites.items():
        start = cpu_seconds()
        comparison = compare(**options)
        sections[name] = section(comparison, cpu_seconds() - start)
        print(f"{name}: {sections[name]}", *comparison.omissions, "", sep="\n")
        comparison.suites[0].name = name
        plotted += comparison.suites
        scores = comparison.scores()
        is_right &= not scores["exact"].traced.false_dependences
        is_right &= all(score.is_sound for test, score in scores.items() if test != "mlir")
    sections["enumeration"] = enumeration(arguments.nests)
    print(sections["enumeration"])
    if not arguments.no_write:
        sections["machine"] = f"Tests' times are by the clock, with {machine()}."
        publish("precision.md", sections)
        PLOT.write_bytes(precision_plot(Comparison(comparison.tests, plotted)))
    return int(not is_right)


if __name__ == "__main__":
    sys.exit(main())
