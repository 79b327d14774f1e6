"""A parallel loop while its parts are being written."""

from __future__ import annotations

from typing import NamedTuple

from polyaffine.ir.nodes import Value
from polyaffine.transforms.parallel.code import Code, Names, Rewrites
from polyaffine.transforms.parallel.combiners import Combiner


class Reduced(NamedTuple):
    """The loop's `result`, which combines what each iteration has `yielded`."""

    result: str
    combiner: Combiner
    yielded: Value | str
    #: Where an `scf.parallel` starts from. None is the identity, as always for `affine.parallel`.
    initial: Value | None = None


class Draft:
    """The four places where code may be added, and what changes for the body's own ops."""

    def __init__(self, code: Code, is_affine: bool) -> None:
        self.is_affine = is_affine
        self.before = code
        self.body_start = code.elsewhere()
        self.body_end = code.elsewhere()
        self.frees: list[str] = []
        self.after = code.elsewhere()
        self.names: Names = {}
        self.rewrites: Rewrites = {}
        self.reduced: list[Reduced] = []

    def allocate(self, hint: str, type_: str, sizes: str = "", attributes: str = "") -> str:
        """Give each iteration a buffer of its own, and return its name.

        It is on the heap, because MLIR's plain lowering never gives back an alloca in a loop.
        """
        buffer = self.body_start.define(hint, f"memref.alloc({sizes}){attributes} : {type_}")
        self.frees.append(f"memref.dealloc {buffer} : {type_}")
        return buffer
