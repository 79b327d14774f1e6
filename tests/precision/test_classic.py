"""Each classic test, on textbook cases that it decides and on cases that it cannot."""

import pytest

from polyaffine.ir.reader import parse
from polyaffine.model.program import Program
from polyaffine.precision.classic.banerjee import BanerjeeTest
from polyaffine.precision.classic.delta import DeltaTest
from polyaffine.precision.classic.fourier_motzkin import FourierMotzkinTest
from polyaffine.precision.classic.gcd import GcdTest
from polyaffine.precision.interface import Answer, either
from polyaffine.precision.queries import queries_of

GCD, BANERJEE, DELTA, FOURIER = GcdTest(), BanerjeeTest(), DeltaTest(), FourierMotzkinTest()
TRIANGLE = ["0 to 10", "0 to affine_map<(d) -> (d)>(%i)"]


def ask(test, loops, written, read, depth=1):
    """Ask whether a later iteration of the nest over %i and %j reads what an earlier one wrote."""
    type = f"memref<{'?x' * (written.count(',') + 1)}f32>"
    text = f"func.func @f(%A: {type}, %n: index, %x: f32) {{\n"
    text += "".join(f"affine.for %{v} = {loop} {{\n" for v, loop in zip("ij", loops, strict=False))
    text += f"affine.store %x, %A[{written}] : {type}\n%y = affine.load %A[{read}] : {type}\n"
    function = Program(parse(text + "}" * len(loops) + "return }")).loops[0].function
    (queries,) = (
        queries
        for (source, sink, at), queries in queries_of(function).items()
        if (source.kind, sink.kind, at) == ("write", "read", depth)
    )
    return either(map(test.answer, queries))


@pytest.mark.parametrize(
    ("test", "loops", "written", "read"),
    [
        (GCD, ["0 to 100"], "2 * %i", "4 * %i + 1"),
        (GCD, ["0 to 100 step 3"], "%i + 4", "%i"),
        (GCD, ["%n to 100 step 2"], "%i + 1", "%i"),
        (GCD, ["0 to 100"], "(2 * %i) mod 8", "(2 * %i + 1) mod 8"),
        (BANERJEE, ["0 to 10"], "%i + 10", "%i"),
        (BANERJEE, ["0 to 10"], "%i", "%i + 1"),  # Only the direction rules it out.
        (BANERJEE, ["0 to %n"], "%i + symbol(%n)", "%i"),
        (BANERJEE, ["0 to 10", "0 to 10"], "10 * %i + %j", "10 * %i + %j"),
        (BANERJEE, TRIANGLE, "%i - %j + 20", "%j - %i + 20"),
        (DELTA, ["0 to 10"], "%i, 1", "%i - 1, 2"),  # ZIV
        (DELTA, ["0 to %n"], "%i + symbol(%n)", "%i"),  # Strong SIV
        (DELTA, ["0 to 10"], "%i", "9"),  # Weak-zero SIV, at the last iteration
        (DELTA, ["0 to 10"], "%i", "18 - %i"),  # Weak-crossing SIV
        (DELTA, ["0 to 4"], "5 * %i", "3 * %i + 3"),  # General SIV
        (DELTA, ["0 to 10"], "%i + 1, %i + 2", "%i, %i"),  # Constraints that do not meet
        (DELTA, ["0 to 10", "0 to 10"], "%i + 1, %i + 2 * %j", "%i, %i + 2 * %j + 2"),
        (FOURIER, ["0 to 10"], "%i + 1, %i + 2", "%i, %i"),
        (FOURIER, TRIANGLE, "%i, %j", "%j, %i"),
        (FOURIER, ["0 to 32"], "%i floordiv 4, %i mod 4", "%i floordiv 4, %i mod 4"),
    ],
)
def test_proves_independence(test, loops, written, read):
    assert ask(test, loops, written, read).outcome == "independent"


@pytest.mark.parametrize(
    ("test", "loops", "written", "read"),
    [
        (GCD, ["0 to 10"], "%i + 10", "%i"),
        (BANERJEE, ["0 to 100"], "4 * %i", "2 * %i + 1"),
        (BANERJEE, ["0 to 10"], "%i + 1, %i + 2", "%i, %i"),
        (DELTA, ["0 to 5", "0 to 3"], "3 * %i + 5 * %j", "3 * %i + 5 * %j"),
        (FOURIER, ["0 to 100"], "4 * %i", "2 * %i + 1"),
    ],
)
def test_cannot_prove_an_independence_that_holds(test, loops, written, read):
    assert ask(test, loops, written, read).outcome == "maybe"


def test_each_gives_the_distances_that_it_has():
    case = ["0 to 20 step 2", "0 to 10"], "%i + 4, %j", "%i, %j + 1"
    assert ask(GCD, *case) == Answer("maybe")
    assert ask(BANERJEE, *case) == Answer("maybe", ((2, None), (None, -1)))
    assert ask(DELTA, *case) == Answer("dependent", ((4, 4), (-1, -1)))
    assert ask(FOURIER, *case) == Answer("maybe", ((4, 4), (-1, -1)))


@pytest.mark.parametrize("test", [GCD, BANERJEE, DELTA, FOURIER])
def test_a_subscript_that_is_not_affine_leaves_the_others_to_decide(test):
    product = "%i * symbol(%n)"
    assert ask(test, ["0 to 10"], product, product).outcome == "inapplicable"
    assert ask(test, ["0 to 10"], f"{product}, 0", f"{product}, 1").outcome == "independent"
