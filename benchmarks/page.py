"""Times `analyze --format html` on a model of 4,193 loops, and how soon Chromium shows the page."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.browser import chromium
from tests.support.tools import mlir_opt, shared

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
    print(f"write the page ({page.stat().st_size / 1e6:.1f} MB): {writing:.2f} s")
    with chromium(1360, 1000) as driver:

        def load():
            driver.get(page.as_uri())
            driver.execute_async_script(PAINTED)

        def choose():
            driver.execute_async_script(
                f'document.querySelector("#steps button").click(); {PAINTED}'
            )

        print(f"open it: {median_seconds(load):.2f} s")
        print(f"choose another loop: {median_seconds(choose):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
