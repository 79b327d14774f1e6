"""`analyze`, `deps` and `opt`, as a shell sees them."""

import io
import json
import re
import sys

import islpy as isl
import pytest

from polyaffine.cli import main
from tests.support.tools import ROOT

SHIFT, GEMM = (str(ROOT / "examples" / name) for name in ("shift.mlir", "gemm.mlir"))


@pytest.fixture
def run(capfd, monkeypatch):
    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return main(arguments), *capfd.readouterr()

    return run


def text_of(path):
    with open(path) as file:
        return file.read()


def test_json_has_the_documented_keys(run):
    status, out, _ = run("analyze", SHIFT, "--format", "json")
    document = json.loads(out)
    (loop,) = document["loops"]
    assert (status, document["format"]) == (0, 1)
    assert [loop[key] for key in ("file", "function", "line", "column", "op", "verdict")] == [
        *(SHIFT, "shift", 3, 3, "affine.for", "serial")
    ]
    witness = loop["witness"]
    assert (witness["kind"], witness["buffer"], witness["element"]) == ("flow", "%A", [1])
    assert witness["parameters"] == {"%n": 2, "%k": 1}
    ends = [(witness[end]["line"], witness[end]["iteration"]) for end in ("source", "sink")]
    assert ends == [(5, {"%i": 0}), (4, {"%i": 1})]


def test_split_input_keeps_its_line_numbers(run):
    twice = f"{text_of(SHIFT)}// -----\n{text_of(SHIFT)}"
    status, _, err = run("analyze", stdin=twice)
    assert status == 1
    assert "--split-input-file" in err
    _, out, _ = run("analyze", "--split-input-file", "-", stdin=twice)
    assert re.findall(r"<stdin>:(\d+):3: serial", out) == ["3", "12"]


def test_error_has_its_place_and_a_caret(run):
    status, out, err = run("analyze", stdin=text_of(SHIFT).replace("store %x", "store %y"))
    heading, line, caret = err.splitlines()
    assert (status, out) == (1, "")
    assert heading.startswith("<stdin>:5:18: error: ")
    assert line[caret.index("^") :].startswith("%y")


def test_function_and_loop_narrow_the_work(run):
    assert "\n1 loop: 1 reduction" in run("analyze", GEMM, SHIFT, "--loop", "5")[1]
    assert "\n1 loop: 1 serial" in run("analyze", GEMM, SHIFT, "--function", "@shift")[1]
    for command in (["analyze"], ["deps"], ["schedule"], ["opt", "--parallelize"]):
        status, out, err = run(*command, GEMM, "--loop", "99")
        assert (status, out) == (1, "")
        assert "no loop at line 99" in err


def test_assumptions_change_the_verdict_and_are_reported(run):
    document = json.loads(run("analyze", SHIFT, "--assume", "|k| >= n", "--format=json")[1])
    assert document["loops"][0]["verdict"] == "parallel"
    assert "|k| >= n" in document["assumptions"]
    assert "1 serial, 2 unknown" in run("analyze", GEMM, "--may-alias")[1]


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["analyse"],
        ["analyze", "--format=xml"],
        ["opt", "--reductions"],
        ["analyze", "--jobs=0"],
    ],
)
def test_wrong_usage_exits_with_2(run, arguments):
    with pytest.raises(SystemExit) as stop:
        run(*arguments)
    assert stop.value.code == 2


def test_relations_in_json_are_isl_maps(run):
    found = json.loads(run("deps", SHIFT, "--format", "json")[1])["dependences"]
    (flow,) = [entry for entry in found if entry["kind"] == "flow"]
    expected = "[n, k] -> { S5_5[i] -> S4_10[i + k] : k > 0 and 0 <= i < n - k }"
    assert isl.Map(flow["relation"]).is_equal(isl.Map(expected))
    assert (flow["carried_by"], flow["direction"], flow["exact"]) == (3, ["<"], True)


def test_awkward_names_stay_text(run):
    text = text_of(SHIFT).replace("%n", "%min").replace("%k", "%0").replace("%i", "%a.b-c")
    found = json.loads(run("deps", "--format", "json", stdin=text)[1])["dependences"]
    assert [isl.Map(entry["relation"]).dim(isl.dim_type.param) for entry in found] == [2, 2, 2]
    hostile = text_of(SHIFT).replace("%x = ", '"a\\22];<b>"() : () -> ()\n%x = ')
    lines = run("deps", "--format", "dot", stdin=hostile)[1].splitlines()
    label = r'\[label="(?:[^"\\]|\\.)*"(, style=\w+, color=\w+)?\];'
    assert all(re.fullmatch(rf"  n\d+( -> n\d+)? {label}", line) for line in lines[2:-1])


def test_opt_without_a_pass_prints_the_input(run):
    text = "\ufeff// é\r\n" + text_of(GEMM).replace("\n", "\r\n")
    assert run("opt", stdin=text) == (0, text, "")


def test_passes_run_in_the_order_given(run):
    path = str(ROOT / "tests/cases/inline-loop-into-affine-for.mlir")
    outputs = [
        run("opt", path, *passes, "--max-nested=1")[1]
        for passes in (["--inline", "--parallelize"], ["--parallelize", "--inline"])
    ]
    assert [text.count("affine.parallel") for text in outputs] == [1, 2]
