"""Which `prange` loops get a warning."""

import pytest

import polyaffine as pa


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("t = A[i]; B[i] = t * t", None),
        ("s += A[i]", None),
        ("B[0] += A[i]", "races on an array: iterations only combine values into B"),
        ("B[0] = A[i]; A[i] = B[0] * 2", "races on an array: each iteration needs its own copy"),
        ("A[i] = A[i + k]", "; it is parallel when"),
    ],
)
def test_warning(body, expected):
    source = f"def f(A, B, k):\n  s = 0.0\n  for i in prange(len(A)):\n    {body}\n  return s\n"
    messages = [warning.message for warning in pa.analyze(pa.from_python(source)).warnings]
    assert [expected in message for message in messages] == [True] * bool(expected)
