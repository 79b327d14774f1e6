"""Generated nests with their runs. POLYAFFINE_NESTS sets the number of each kind."""

import os
from functools import cache
from random import Random

import polyaffine as pa
from polyaffine.precision.suites.generator import PARAMETER_VALUES, generate
from tests.support.orders import Run
from tests.support.plain_nests import PlainNest

SEEDS = range(int(os.environ.get("POLYAFFINE_NESTS", 20)))


class Case:
    def __init__(self, text, samples, bounds=None):
        self.text, self.samples, self.bounds = text, samples, bounds
        self.loops = pa.analyze(text).loops
        self.function = self.loops[0].op.parent
        self._run = cache(lambda values: Run(self.function, dict(values)))

    def run(self, values):
        named = {name.removeprefix("%"): value for name, value in values.items()}
        return self._run(tuple(({"n": 0, "m": 0} | named).items()))

    @property
    def runs(self):
        return [self.run(values) for values in self.samples]

    def number(self, event, depth):
        """Return which iteration of the loop at `depth` the event is in."""
        bounds = self.bounds[event.site.levels[depth].op.location.line]
        return bounds.number(event.iteration, event.iteration[depth])


@cache
def plain_cases():
    return [Case(nest.text, nest.samples, nest.bounds) for nest in map(PlainNest, SEEDS)]


@cache
def wild_cases():
    """Nests with views, vectors, guards, divisions and buffers of their own."""
    samples = [
        [{name: Random(s + name).choice(PARAMETER_VALUES) for name in "nm"}]
        for s in map(str, SEEDS)
    ]
    return [Case(generate(seed), samples[seed]) for seed in SEEDS]


def each_loop(cases):
    return [(case, loop) for case in cases for loop in case.loops]
