"""Builds small functions, so that a test shows only the lines that matter."""

import polyaffine as pa

F = "memref<?xf32>"
_CONSTANTS = "".join(f"  %c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 3, 4, 8, 16))


def function(body, arguments="", before=""):
    """Return `@f` around `body`, which may use `%A`, `%B`, `%n`, `%v` and small constants `%cN`."""
    more = f", {arguments}" if arguments else ""
    signature = f"%A: {F}, %B: {F}, %n: index, %v: f32{more}"
    return f"{before}\nfunc.func @f({signature}) {{\n{_CONSTANTS}{body}\n  return\n}}\n"


def loop(body, upper="%n", step="%c1", variable="%i"):
    return f"scf.for {variable} = %c0 to {upper} step {step} {{\n{body}\n}}"


def store(index, memref="%A", type=F):
    return f"memref.store %v, {memref}[{index}] : {type}"


def bump(index, memref="%A", type=F):
    """Return ops that read and write one element, and are no reduction."""
    name = "".join(filter(str.isalnum, memref + index))
    return (
        f"%x{name} = memref.load {memref}[{index}] : {type}\n"
        f"%y{name} = arith.negf %x{name} : f32\n"
        f"memref.store %y{name}, {memref}[{index}] : {type}"
    )


def loops(body, arguments="", before="", **options):
    """Return the loops of `@f`."""
    found = pa.analyze(function(body, arguments, before), **options).loops
    return [each for each in found if each.function == "f"]


def verdicts(body, arguments="", before="", **options):
    return " ".join(each.verdict for each in loops(body, arguments, before, **options))
