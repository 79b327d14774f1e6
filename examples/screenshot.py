"""Makes docs/page.png for the README: the page for sweep.mlir, with an inner loop chosen."""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.support.browser import chromium  # noqa: E402

SCREEN = {"width": 1280, "height": 1050, "deviceScaleFactor": 1.5, "mobile": False}

with tempfile.TemporaryDirectory() as folder, chromium(SCREEN["width"], SCREEN["height"]) as driver:
    page = Path(folder, "sweep.html")
    arguments = ["analyze", "examples/sweep.mlir", "--format=html", "-o", page]
    subprocess.check_call([sys.executable, "-m", "polyaffine", *arguments], cwd=ROOT)
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", SCREEN)
    driver.get(f"{page.as_uri()}#L6")
    driver.save_screenshot(ROOT / "docs" / "page.png")
