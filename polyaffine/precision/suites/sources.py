"""Gathers the modules to compare on, suite by suite."""

from __future__ import annotations

from collections.abc import Iterable
from importlib.resources import files

from polyaffine.ir.module import Module
from polyaffine.ir.reader import parse
from polyaffine.precision.suites.generator import generate


def named_kernels() -> list[Module]:
    """Return the kernels that tell the tests apart. Each file says how."""
    kernels = sorted(files(__package__).joinpath("kernels").iterdir(), key=lambda file: file.name)
    return [parse(file.read_text("utf-8"), file=f"kernels/{file.name}") for file in kernels]


def generated_nests(seeds: Iterable[int]) -> Module:
    return parse("".join(map(generate, seeds)), file="<generated>")
