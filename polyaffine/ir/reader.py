"""Turns MLIR text into a `Module`."""

from __future__ import annotations

from polyaffine.ir.module import Module
from polyaffine.ir.source import Source
from polyaffine.ir.table import STANDARD, OpTable


def parse(
    text: str, *, file: str = "<input>", split: bool = False, ops: OpTable | None = None
) -> Module:
    """Read `text`, or raise an `Error` that points at what is wrong with it.

    With `split`, `// -----` lines cut it into separate inputs. `ops` adds declared ops.
    """
    return parse_source(Source(text, file), split, ops)


def parse_source(source: Source, split: bool = False, ops: OpTable | None = None) -> Module:
    return Module(source, split, ops or STANDARD).read()
