"""`polyaffine opt`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from polyaffine.api import rewrites
from polyaffine.api.loops import matches
from polyaffine.cli import arguments as shared
from polyaffine.cli.output import tell, write
from polyaffine.ir.loops import LOOPS
from polyaffine.ir.module import Module
from polyaffine.ir.nodes import Op

_PASSES = {
    "inline": "inline calls, also into affine loops",
    "simplify-deallocs": "remove the alias checks of bufferization.dealloc that analysis answers",
    "parallelize": "turn parallel loops into affine.parallel and scf.parallel",
    "pipeline": "software-pipeline innermost loops, or those that the file marks",
}
#: The pass that each option belongs to.
_OWNERS = {
    "reductions": "parallelize",
    "privatize": "parallelize",
    "version_loops": "parallelize",
    "max_nested": "parallelize",
    "machine": "pipeline",
    "epilogue": "pipeline",
    "annotate": "pipeline",
    "exact": "pipeline",
}


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_input_arguments(parser, many=False)
    add = parser.add_argument_group("passes, which run in the order given").add_argument
    for name, summary in _PASSES.items():
        add(f"--{name}", dest="passes", action="append_const", const=name, help=summary)
    add = parser.add_argument_group("options of --parallelize").add_argument
    add("--reductions", action="store_true", help="convert reductions; floats are reassociated")
    add("--privatize", action="store_true", help="give each iteration its own scratch buffers")
    add("--version-loops", action="store_true", help="test at run time if a loop is parallel")
    add("--max-nested", type=shared.at_least(0), metavar="N", help="most parallel loops in a nest")
    add = parser.add_argument_group("options of --pipeline").add_argument
    add("--machine", metavar="FILE.toml", help="latencies and resources")
    add("--epilogue", choices=("peel", "predicate"), help="default: peel")
    add("--annotate", action="store_true", help="mark the ops of prologue, kernel and epilogue")
    add("--exact", action="store_true", help="find the lowest initiation interval with CP-SAT")


def run(arguments: Namespace) -> int:
    passes = arguments.passes or []
    for option, owner in _OWNERS.items():
        if getattr(arguments, option) not in (None, False) and owner not in passes:
            arguments.usage_error(f"--{option.replace('_', '-')} needs --{owner}")
    if arguments.loop and len(passes) > 1:
        arguments.usage_error("--loop takes one pass, since a pass moves the lines")
    module = shared.read_module(arguments.file, arguments)
    for name in passes:
        module = _run_pass(name, module, arguments)
    for remark in module.remarks:
        tell(remark)
    write(str(module), arguments.output)
    return 0


def _run_pass(name: str, module: Module, arguments: Namespace) -> Module:
    if name in ("inline", "simplify-deallocs"):
        rewrite = rewrites.inline if name == "inline" else rewrites.simplify_deallocs
        if arguments.loop is None:
            return rewrite(module, function=arguments.function)
        return rewrite(module, loops=_loops(module, arguments))
    loops = _loops(module, arguments)
    settings = shared.options(arguments)._asdict()
    if name == "parallelize":
        settings |= {key: getattr(arguments, key) for key in _OWNERS if _OWNERS[key] == name}
        return rewrites.parallelize(module, loops=loops, **settings)
    from polyaffine.schedule.machine import Machine

    return rewrites.pipeline(
        module,
        Machine.load(arguments.machine) if arguments.machine else None,
        loops=loops if arguments.loop else None,
        function=arguments.function,
        epilogue=arguments.epilogue or "peel",
        annotate=arguments.annotate,
        exact=arguments.exact,
        **settings,
    )


def _loops(module: Module, arguments: Namespace) -> list[Op] | None:
    if not shared.is_narrowed(arguments):
        return None
    every = (op for op in module.walk() if op.name in LOOPS)
    loops = [op for op in every if matches(op, arguments.function, arguments.loop)]
    if not loops:
        raise shared.no_such_loop(arguments)
    return loops
