"""A wheel built from the checkout is complete, and runs from anywhere."""

import json
import os
import shutil
import subprocess
import sys

from tests.support.tools import ROOT


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in files if "__pycache__" not in path.parts}


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def test_a_wheel_holds_every_file_and_runs_outside_the_checkout(tmp_path):
    # Building from a copy leaves no build folder in the checkout, and uses no stale one.
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "polyaffine", source / "polyaffine")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    pip("install", "--no-deps", "--no-compile", "--target", site, *tmp_path.glob("*.whl"))

    assert (site / "polyaffine" / "py.typed").exists()
    assert files_in(site / "polyaffine") == files_in(source / "polyaffine")

    def output(*command):
        env = {**os.environ, "PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    imported = output(sys.executable, "-c", "import polyaffine; print(polyaffine.__file__)")
    assert imported.startswith(str(site))
    shutil.copy(ROOT / "examples" / "shift.mlir", tmp_path)
    report = output(site / "bin" / "polyaffine", "analyze", "shift.mlir", "--format", "json")
    assert [loop["verdict"] for loop in json.loads(report)["loops"]] == ["serial"]
