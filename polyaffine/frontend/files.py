"""Reads a file in whichever language its name says."""

from __future__ import annotations

import os

from polyaffine.ir import limits
from polyaffine.ir.module import Module
from polyaffine.ir.reader import parse
from polyaffine.ir.source import Error
from polyaffine.ir.table import OpTable


def decode(data: bytes) -> str:
    """Return `data` as text. Bytes that are not UTF-8 survive, to be written back."""
    return data.decode(errors="surrogateescape")


def load(
    path: str | os.PathLike[str], *, split: bool = False, ops: OpTable | None = None
) -> Module:
    """Return the module for a file of Python, if its name ends in `.py`, or else of MLIR."""
    file = os.fsdecode(path)
    try:
        if os.path.getsize(file) > limits.FILE_SIZE:
            raise Error(f"{file} is larger than the limit of {limits.FILE_SIZE} bytes")
        with open(file, "rb") as stream:
            text = decode(stream.read())
    except OSError as error:
        raise Error(f"cannot read {file}: {error.strerror}") from None
    if file.endswith(".py"):
        from polyaffine.frontend.python import from_python

        return from_python(text, file=file)
    return parse(text, file=file, split=split, ops=ops)
