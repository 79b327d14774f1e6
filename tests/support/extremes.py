"""Inputs that are hard, deep or long."""

import random
from itertools import cycle, islice

from tests.support.snippets import F, function, loop, store

_EASY = f"affine.for %e = 0 to 8 {{\naffine.store %v, %B[%e] : {F}\n}}"


def _beside_an_easy_loop(extents, written, read):
    loops = "".join(f"affine.for %i{k} = 0 to {extent} {{\n" for k, extent in enumerate(extents))
    body = f"%x = affine.load %A[{read}] : {F}\naffine.store %x, %A[{written}] : {F}\n"
    return function(loops + body + "}\n" * len(extents) + _EASY)


def subset_sum(count):
    """Return a nest whose iterations conflict if two subsets of its weights have one sum."""
    weights = random.Random(0).sample(range(4**count, 2 * 4**count), count)
    total = " + ".join(f"%i{k} * {weight}" for k, weight in enumerate(weights))
    return _beside_an_easy_loop([2] * count, total, total)


def tower_of_mods(height):
    """Return a nest whose subscript is a remainder of a remainder, and so on."""
    tower = "%i0 * 37 + %i1"
    for level in range(height):
        tower = f"(({tower}) * {3 + 2 * level} + %i1) mod {1009 - 14 * level}"
    return _beside_an_easy_loop([30, 30], tower, tower)


_OPENERS = {
    "loops": ["affine.for %i{k} = 0 to 2 {{", "scf.for %i{k} = %c0 to %n step %c1 {{"],
    "branches": ["scf.if %c {{", "affine.if affine_set<()[s] : (s - {k} >= 0)>()[%n] {{"],
    "opaque": ["my.op {{"],
}
NESTS = tuple(_OPENERS)


def nest(kind, depth):
    """Return a function in which a store, inside a loop, has `depth` regions around it."""
    chosen = islice(cycle(_OPENERS[kind]), depth - 2)
    openers = "\n".join(opener.format(k=k) for k, opener in enumerate(chosen))
    return function(openers + "\n" + loop(store("%i")) + "\n}" * (depth - 2), "%c: i1")


_STRIDED = "memref<?xf32, strided<[1], offset: ?>>"
_MEMREF_LINKS = {
    "views": f"memref.subview {{last}}[1] [%n] [1] : {_STRIDED} to {_STRIDED}",
    "casts": f"memref.cast {{last}} : {_STRIDED} to {_STRIDED}",
    "memref selects": f"arith.select %c, {{last}}, %l0 : {_STRIDED}",
}
_INDEX_LINKS = {
    "applies": "affine.apply affine_map<(d) -> (d + 1)>({last})",
    "doublings": "arith.addi {last}, {last} : index",
    "index selects": "arith.select %c, {last}, %l0 : index",
}
CHAINS = (*_MEMREF_LINKS, *_INDEX_LINKS, "aliases")


def _links(link, length):
    return "".join(f"%l{k + 1} = {link.format(last=f'%l{k}')}\n" for k in range(length))


def chained_bound(link, length):
    """Return a loop whose upper bound is `link`, applied so many times to its `{last}` result."""
    return function(_links(link, length) + loop(store("%i"), f"%l{length}"), "%l0: index")


def chain(kind, length):
    """Return a loop whose iteration i stores to element i of, or at, the end of a chain."""
    if kind == "aliases":
        aliases = "".join(f"!t{k + 1} = !t{k}\n#m{k + 1} = #m{k}\n" for k in range(length))
        first = f"!t0 = {F}\n#m0 = affine_map<(d) -> (d)>\n"
        body = f"%j = affine.apply #m{length}(%i)\n" + store("%j", type=f"!t{length}")
        return function(loop(body), before=first + aliases)
    links = _links((_MEMREF_LINKS | _INDEX_LINKS)[kind], length)
    if kind in _INDEX_LINKS:
        return function(loop(links + store(f"%l{length}"), variable="%l0"), "%c: i1")
    return function(links + loop(store("%i", f"%l{length}", _STRIDED)), f"%c: i1, %l0: {_STRIDED}")
