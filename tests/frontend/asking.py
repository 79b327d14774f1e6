"""Asks for the decisions on a module's loops."""

from polyaffine.analysis.parallelism import decide
from polyaffine.dependence.graph import Graph
from polyaffine.model.program import Options, Program


def decisions(module, **options):
    """Return the decision on each loop, by its op, in source order."""
    program = Program(module, Options(**options))
    graph = Graph(program)
    return {loop.op: decide(graph, loop) for loop in program.loops}


def verdicts(module, **options):
    return [decision.verdict for decision in decisions(module, **options).values()]
