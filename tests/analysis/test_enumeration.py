"""On generated nests, dataflow, conditions, verdicts and trip counts agree with runs."""

from collections import Counter, defaultdict
from itertools import product

import pytest

from tests.support.orders import depth_of
from tests.support.sampled_nests import Case, each_loop, plain_cases, wild_cases


@pytest.mark.parametrize("cases", [plain_cases, wild_cases])
def test_dataflow(cases):
    seen = Counter()
    for case in cases():
        for loop in case.loops[:2]:
            found = loop.dataflow
            skipped = found.not_computed
            kinds = [
                [(f.sink, (f.source, f.sink), f.must, f.relation) for f in found.flows],
                *(
                    [(x.op, (x.op,), x.must, x.instances) for x in xs]
                    for xs in (found.live_in, found.live_out)
                ),
            ]
            seen.update(loops=1, skipped=bool(skipped))
            for run in case.runs:
                for entries, traced in zip(kinds, traced_dataflow(run, loop.op), strict=True):
                    assert all(must == (op not in skipped) for op, _, must, _ in entries), case.text
                    told = {
                        (*ops, p) for _, ops, must, at in entries if must for p in run.points(at)
                    }
                    anywhere = {ops for _, ops, must, _ in entries if not must}
                    assert told == {x for x in traced if x[:-1] not in anywhere}, case.text
                    seen["instances"] += len(told)
    assert seen["instances"] > 100 and seen["skipped"] <= 1 + seen["loops"] // 20


def traced_dataflow(run, loop):
    flows, live_in, live_out = set(), set(), set()
    for history in run.histories_in(loop):
        last = None
        for event in history:
            if event.site.kind == "write":
                last = event
            elif last:
                flows.add((last.site.op, event.site.op, last.iteration + event.iteration))
            else:
                live_in.add((event.site.op, event.iteration))
        # The generator frees, or puts on the stack, each buffer that it makes.
        if last and not loop.defines_inside(last.buffer.origin):
            live_out.add((last.site.op, last.iteration))
    return flows, live_in, live_out


def carried(run, loop):
    depth = depth_of(loop)
    return [(a, b) for a, b in run.conflicts(loop) if a.iteration[depth] != b.iteration[depth]]


def test_parallel_conditions():
    seen = Counter()
    for case, loop in each_loop(plain_cases() + wild_cases()):
        condition = loop.parallel_when
        if condition is not None:
            assert condition.exact, case.text
            for n, m in product((0, 1, 2, 3, 5, 8), (0, 1, 2, 4)):
                run = case.run({"n": n, "m": m})
                holds = not run.at_values(condition.set).is_empty()
                assert holds == (not carried(run, loop.op)), f"{loop}, {n=}, {m=}\n{case.text}"
                seen[holds] += 1
    assert seen[True] and seen[False]


def test_reduction_and_privatizable_verdicts():
    seen = Counter()
    for case, loop in each_loop(plain_cases() + wild_cases()):
        seen[loop.verdict] += 1
        for run in case.runs if loop.verdict in ("reduction", "privatizable") else ():
            assert needs(run, loop.op, loop.private) <= set(loop.reductions), f"{loop}\n{case.text}"
        if loop.verdict == "serial" and case.bounds:
            witnessed = (d.witness.parameters for d in loop.dependences)
            runs = {*case.runs, case.run({"n": 8, "m": 1}), *map(case.run, witnessed)}
            assert is_truly_serial(runs, loop.op), f"{loop}\n{case.text}"
    assert seen["reduction"] and seen["privatizable"] and seen["serial"]


def needs(run, loop, private):
    """Return a (buffer, combiner) for each contested cell. The combiner is None if it has none."""
    found, depth = set(), depth_of(loop)
    for history in run.histories_in(loop):
        name = history[0].buffer.origin.name
        iterations = defaultdict(list)
        for event in history:
            iterations[event.iteration[depth]].append(event.site.kind)
        if name in private:
            if any(kinds[0] == "read" for kinds in iterations.values()):
                found.add((name, None))
        elif len(iterations) > 1 and any("write" in kinds for kinds in iterations.values()):
            found.add((name, combiner_of(history)))
    return found


def combiner_of(history):
    """Return the one op by which a cell's history is a series of load, combine and store."""
    names = set()
    for load, store in zip(history[::2], history[1::2], strict=False):
        if (load.site.kind, store.site.kind) != ("read", "write"):
            return None
        value = load.site.op.results[0]
        while len(value.users) == 1 and value.users[0].name in ("arith.addf", "arith.mulf"):
            names.add(value.users[0].name.removeprefix("arith."))
            value = value.users[0].results[0]
        if value.users != [store.site.op] or load.iteration != store.iteration:
            return None
    return names.pop() if len(names) == 1 and len(history) % 2 == 0 else None


def is_truly_serial(runs, loop):
    """Return whether some buffer can be neither reduced into nor made private."""
    shared = {need for run in runs for need in needs(run, loop, ())}
    private = {need for run in runs for need in needs(run, loop, ("%A", "%B", "%T"))}
    return bool(shared & private)


def test_trip_counts():
    counted = 0
    for case in plain_cases() + wild_cases():
        marked = Case(with_marks(case), [*case.samples, {"n": 8, "m": 3}, {"n": 0, "m": 0}])
        for loop in marked.loops:
            formula = loop.trip_count
            assert formula is not None, f"{loop}\n{marked.text}"
            for run in marked.runs:
                trips = sum(event.site.op is loop.op.body.ops[0] for event in run.events)
                values = {symbol: run.values[symbol.name] for symbol in formula.free_symbols}
                assert formula.subs(values) == trips, f"{loop}: {formula}\n{marked.text}"
                counted += trips
    assert counted > 1000


def with_marks(case):
    """Return the text with a store at the start of each loop's body."""
    lines = case.text.split("\n")
    lines[0] += " %mark = memref.alloca() : memref<f32>"
    for loop in case.loops:
        lines[loop.location.line - 1] += " memref.store %x, %mark[] : memref<f32>"
    return "\n".join(lines)
