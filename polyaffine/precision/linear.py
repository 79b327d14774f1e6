"""Linear expressions over named variables, in plain integers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(slots=True)
class Linear:
    """`constant` plus each variable in `terms` times its coefficient, which is never 0.

    Nothing changes one once it is made. It is not frozen, as that would slow down every test.
    """

    terms: Mapping[str, int] = field(default_factory=dict)
    constant: int = 0

    @staticmethod
    def variable(name: str) -> Linear:
        return Linear({name: 1})

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.terms, self.constant + other)
        terms = dict(self.terms)
        for name, factor in other.terms.items():
            terms[name] = terms.get(name, 0) + factor
            if not terms[name]:
                del terms[name]
        return Linear(terms, self.constant + other.constant)

    def __mul__(self, factor: int) -> Linear:
        terms = {name: own * factor for name, own in self.terms.items() if factor}
        return Linear(terms, self.constant * factor)

    def __floordiv__(self, divisor: int) -> Linear:
        """Divide each coefficient and the constant, rounding down."""
        terms = {name: own // divisor for name, own in self.terms.items() if own // divisor}
        return Linear(terms, self.constant // divisor)

    def __neg__(self) -> Linear:
        return self * -1

    def __sub__(self, other: Linear | int) -> Linear:
        return self + -other

    def substitute(self, values: Mapping[str, Linear]) -> Linear:
        """Return it with the variables that `values` names replaced, all at once."""
        if values.keys().isdisjoint(self.terms):
            return self
        total = Linear({n: k for n, k in self.terms.items() if n not in values}, self.constant)
        for name, factor in self.terms.items():
            if name in values:
                total += values[name] * factor
        return total
