"""Makes random functions, and runs them on arrays that record their accesses."""

import random
import sys
from collections import defaultdict

RANKS = {"A": 1, "B": 1, "C": 2}


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def function(self):
        lines = ["s = t = 0", *self.pick([[], [], [], ["B = A"]]), *self.loop([])]
        lines.append(self.pick(["return s", "return s", "return s + t"]))
        return "def f(n, k, A, B, C):\n" + "".join(f"    {line}\n" for line in lines)

    def pick(self, options):
        return self.random.choice(options)

    def integer(self, names):
        a, b, c = self.pick(names), self.pick([*names, "k"]), self.pick([1, 2, 3])
        plain = [a] * 8 + [f"{a} + {c}", f"{a} - {c}", f"n - 1 - {a}", f"2 * {a}", f"{a} + {b}"]
        return self.pick(
            [*plain, f"-{c}", f"({a} - 1) // {c}", f"({a} - 2) % {self.pick([3, -2])}"]
        )

    def element(self, names):
        array = self.pick("ABCC")
        subscripts = [self.integer(names) for _ in range(RANKS[array])]
        return f"{array}[{self.pick([', ', '][']).join(subscripts)}]"

    def condition(self, names):
        a, b = self.integer(names), self.pick(["0", "2", "k", "n - 1"])
        simple = f"{a} {self.pick(['<', '<=', '==', '!=', '>'])} {b}"
        return self.pick([simple, simple, f"0 < {a} < 3", f"not {simple} or {names[0]} == 1"])

    def loop(self, names):
        name, outer = "ijl"[len(names)], self.pick(names or ["2"])
        rising = ["n", "n", "1, n", "4", "len(A)", "C.shape[1]", "-2, 2", "0, n, 2", outer]
        window = f"max({outer} - 1, 0), min(n, {outer} + 2)"
        bounds = self.pick([*rising, window, "n - 1, -1, -1", "n, 0, -2"])
        return [f"for {name} in range({bounds}):", *self.block([*names, name])]

    def block(self, names, depth=0):
        statements = (self.statement(names, depth) for _ in range(self.pick([1, 1, 2])))
        return [f"    {line}" for lines in statements for line in lines]

    def statement(self, names, depth):
        roll = self.random.random()
        if roll < 0.3 and len(names) < 2:
            return self.loop(names)
        if roll < 0.4 and not depth:
            headings = [f"if {self.condition(names)}:", f"elif {self.condition(names)}:", "else:"]
            chosen = [headings[0], *(h for h in headings[1:] if self.random.random() < 0.4)]
            return [line for h in chosen for line in (h, *self.block(names, 1))]
        a, b, c = (self.element(names) for _ in range(3))
        forms = [
            [f"{a} = {names[-1]} - {b}"],
            [f"{a} = {names[-1]} - {a}"],
            [f"{a} += {b}"],
            [f"{a}, {b} = {b}, {a}"],
            [f"{a} = {b} if {self.condition(names)} else {c}"],
            [f"t = {b}", f"{a} = t + 1"],
            [f"s += {a}"],
            [f"s += {a}"],
            [self.pick([f"{a} = t", f"t = {a}", f"{a} = s"])],
        ]
        return self.pick(forms)


class Array:
    """Wraps a negative subscript, and has an element at every place, in bounds or not."""

    def __init__(self, run, name, shape, prefix=()):
        self.run, self.name, self.shape, self.prefix = run, name, shape, prefix

    def __len__(self):
        return self.shape[0]

    def _place(self, key):
        subscripts = (*self.prefix, *(key if isinstance(key, tuple) else (key,)))
        return subscripts, tuple(
            i + size * (i < 0) for i, size in zip(subscripts, self.shape, strict=False)
        )

    def __getitem__(self, key):
        subscripts, place = self._place(key)
        if len(place) < len(self.shape):
            return Array(self.run, self.name, self.shape, subscripts)
        self.run.record((self.name, place), False)
        first = hash((ord(self.name), *(2 * i for i in place))) % 1000
        return self.run.memory.get((self.name, place), first)

    def __setitem__(self, key, value):
        cell = self.name, self._place(key)[1]
        self.run.record(cell, True)
        self.run.memory[cell] = value


class Run:
    """One call of `f`. The loop at the line `backwards` takes its iterations last to first."""

    def __init__(self, source, inputs, backwards=None):
        self.memory, self._active, self._backwards = {}, [], backwards
        #: For each execution of a loop and each cell: the iterations that read or wrote it.
        self._touches = defaultdict(set)
        arrays = [
            Array(self, name, [inputs[f"dim({name}, {axis})"] for axis in range(rank)])
            for name, rank in RANKS.items()
        ]
        names = {"range": lambda *bounds: self._loop(sys._getframe(1).f_lineno, range(*bounds))}
        exec(source, names)
        self.result = names["f"](inputs["n"], inputs["k"], *arrays)

    def _loop(self, line, values):
        execution = line, object()
        for value in values[:: -1 if line == self._backwards else 1]:
            self._active.append((execution, value))
            yield value
            self._active.pop()

    def record(self, cell, is_write):
        for execution, value in self._active:
            self._touches[execution, cell].add((value, is_write))

    def conflicts(self, line):
        """Return each cell with two iterations, of the loop at `line`, that conflict on it."""
        return {
            (cell, i, j)
            for ((at, _), cell), touches in self._touches.items()
            if at == line
            for i, first_writes in touches
            for j, second_writes in touches
            if i != j and (first_writes or second_writes)
        }
