"""Where results and diagnostics go."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import TypeVar

from polyaffine.ir.source import Error

_Item = TypeVar("_Item")


def tell(diagnostic: object) -> None:
    print(diagnostic, file=sys.stderr)


def write(text: str, destination: str | None) -> None:
    """Write to standard output, or to a file, which is replaced whole or not at all."""
    data = text.encode(errors="surrogateescape")
    try:
        if destination in (None, "-"):
            _print(data)
        else:
            _replace(os.path.realpath(str(destination)), data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write {destination or 'the output'}: {error.strerror}") from None


def _print(data: bytes) -> None:
    # Under PYTHONUNBUFFERED, a write that fails halfway only returns a short count.
    while data:
        data = data[sys.stdout.buffer.write(data) :]
    sys.stdout.buffer.flush()


def _replace(path: str, data: bytes) -> None:
    import shutil
    from pathlib import Path

    target = Path(path)
    if target.exists() and not target.is_file():
        target.write_bytes(data)
        return
    draft = target.with_name(f".polyaffine-{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def with_progress(items: Iterable[_Item], total: int, unit: str) -> Iterable[_Item]:
    """Return `items`, with a progress bar if there are several and someone is watching."""
    if total < 2 or not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, total=total, unit=unit, leave=False)
