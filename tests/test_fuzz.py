"""A short, seeded run of what benchmarks/fuzz.py does at length."""

import random
from collections import Counter

from tests.support import fuzzing
from tests.support.mutation import mutant
from tests.support.tools import CASES


def test_mutants_give_a_result_or_a_located_error(tmp_path):
    generator, path, results = random.Random(0), tmp_path / "mutant.mlir", Counter()
    for case in sorted(CASES.glob("*.mlir")):
        lines = case.read_text("utf-8").splitlines(keepends=True)
        text = mutant("".join(line for line in lines if not line.startswith("//")), generator)
        path.write_text(text, "utf-8")
        for command in fuzzing.commands(text, generator):
            results[command.split()[0]] += fuzzing.check(command, path) is not None
    assert set(+results) == {"analyze", "deps", "schedule", "legal", "opt"}
