"""Times `analyze --format html` on a model of 4,193 loops, and how soon Chromium shows the page."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import markdown, publish
from tests.support.browser import chromium
from tests.support.tools import SHARED, mlir_opt, shared

RUNS = 5
PAINTED = "requestAnimationFrame(() => setTimeout(arguments[0]))"


def median_seconds(action):
    def seconds():
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return statistics.median(seconds() for _ in range(RUNS))


def main(folder):
    model, page = folder / "model.mlir", folder / "model.html"
    original = shared("corpus/buddy-mlir/subgraph0_decode_bufferize.mlir")
    model.write_text(mlir_opt(original.read_text(), "-convert-linalg-to-affine-loops"))
    command = [sys.executable, "-m", "polyaffine", "analyze", "--format=html", model, "-o", page]
    writing = median_seconds(lambda: subprocess.check_call(command))
    rows = [
        ["Step", "Time"],
        [f"Write it ({page.stat().st_size / 1e6:.1f} MB)", f"{writing:.2f} s"],
    ]
    with chromium(1360, 1000) as driver:

        def load():
            driver.get(page.as_uri())
            driver.execute_async_script(PAINTED)

        def choose():
            driver.execute_async_script(
                f'document.querySelector("#steps button").click(); {PAINTED}'
            )

        rows.append(["Open it in Chromium", f"{median_seconds(load):.2f} s"])
        rows.append(["Choose another loop", f"{median_seconds(choose):.2f} s"])
    publish("performance.md", {"page": markdown(rows)})


if __name__ == "__main__" and SHARED.is_dir():
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
