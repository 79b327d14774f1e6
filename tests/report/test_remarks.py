"""`deps --format mlir-remarks` against the remarks that MLIR's own test expects."""

import re
from itertools import combinations, product
from operator import sub

from polyaffine.cli import main
from tests.support.tools import shared

UPSTREAM = "corpus/llvm-upstream/Affine/memref-dependence-check.mlir"
REMARK = r"(dependence from \d+ to \d+ at depth \d+) = ([^}\n]+)"

#: The element that each iteration of two of its stores writes.
MOD_DEPS = {(i,): (i + 1) % 2 for i in range(10)}
MOD_DIV_3D = {(i, j, k): (i // 4, j % 2, k // 4) for i, j, k in product(range(8), repeat=3)}


def enumerated(elements, depth):
    distances = [
        tuple(map(sub, b, a))
        for a, b in combinations(elements, 2)
        if elements[a] == elements[b]
        and a[: depth - 1] == b[: depth - 1]
        and a[depth - 1] < b[depth - 1]
    ]
    return "".join(f"[{min(column)}, {max(column)}]" for column in zip(*distances, strict=True))


def by_function(remarks, text):
    lines = text.splitlines()
    starts = [(k, m[1]) for k, x in enumerate(lines, 1) if (m := re.match(r"func\S* @(\w+)", x))]
    return {
        (max(start for start in starts if start[0] <= line)[1], question): answer
        for line, question, answer in remarks
    }


def test_each_difference_from_upstream_is_what_enumeration_gives(capfd):
    text = shared(UPSTREAM).read_text()
    main(["deps", str(shared(UPSTREAM)), "--split-input-file", "--format", "mlir-remarks"])
    printed = re.findall(rf":(\d+):\d+: remark: {REMARK}", capfd.readouterr().out)
    ours = by_function([(int(line), *rest) for line, *rest in printed], text)
    numbered = enumerate(text.splitlines(), 1)
    theirs = by_function(
        [(k, *m.groups()) for k, x in numbered if (m := re.search(REMARK, x))], text
    )
    assert ours.keys() == theirs.keys()
    assert {key: ours[key] for key in ours if ours[key] != theirs[key]} == {
        ("mod_deps", "dependence from 1 to 1 at depth 1"): enumerated(MOD_DEPS, 1),
        ("mod_div_3d", "dependence from 0 to 0 at depth 1"): enumerated(MOD_DIV_3D, 1),
        ("mod_div_3d", "dependence from 0 to 0 at depth 2"): enumerated(MOD_DIV_3D, 2),
    }
