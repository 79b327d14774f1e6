"""Random views of a memref, each with the type that MLIR's verifier expects."""

from __future__ import annotations

from collections.abc import Callable
from random import Random
from typing import NamedTuple


class Memref(NamedTuple):
    """A memref of `f32`. Its layout is the identity, unless it has `strides`."""

    name: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None = None
    offset: int | str = 0

    @property
    def type(self) -> str:
        layout = f", strided<{list(self.strides)}, offset: {self.offset}>" if self.strides else ""
        return f"memref<{''.join(f'{size}x' for size in self.shape)}f32{layout}>"

    @property
    def steps(self) -> tuple[int, ...]:
        return self.strides or (*self.shape[1:], 1)


def random_view(
    random: Random, source: Memref, name: str, index: Callable[[int], str]
) -> tuple[str, Memref]:
    """Return an op that defines `name` as a view of `source`, which has one or two dimensions.

    `index(size)` names a value in `range(size)`.
    """
    if source.strides is None and random.random() < 0.5:
        return _reshaped(random, source, name)
    steps = [random.choice((1, 1, 2)) if size >= 16 else 1 for size in source.shape]
    sizes = [max(size // step - 3, 1) for size, step in zip(source.shape, steps, strict=True)]
    kept = list(range(len(sizes)))
    if len(sizes) == 2 and random.random() < 0.5:
        sizes[kept.pop(random.randrange(2))] = 1
    slack = [
        n - (size - 1) * step for n, size, step in zip(source.shape, sizes, steps, strict=True)
    ]
    shape, strides = tuple(sizes[k] for k in kept), tuple(steps[k] * source.steps[k] for k in kept)
    view = Memref(name, shape, strides, "?")
    geometry = f"[{', '.join(map(index, slack))}] {sizes} {steps}"
    return f"memref.subview {source.name}{geometry} : {source.type} to {view.type}", view


def _reshaped(random: Random, source: Memref, name: str) -> tuple[str, Memref]:
    rows, *rest = source.shape
    if random.random() < 0.35:
        offset = random.randrange(3)
        view = Memref(name, (rows // 8 - 1, 8), (8, 1), offset)
        if rest or rows < 24:
            view = Memref(name, (rows - offset,), (1,), offset)
        geometry = f"offset: [{offset}], sizes: {list(view.shape)}, strides: {list(view.steps)}"
        text = f"memref.reinterpret_cast {source.name} to {geometry} : {source.type} to"
    elif not rest:
        view = Memref(name, (rows // 4, 4))
        text = f"memref.expand_shape {source.name} [[0, 1]] output_shape {list(view.shape)}"
        text += f" : {source.type} into"
    elif random.random() < 0.5:
        view = Memref(name, (rows * rest[0],))
        text = f"memref.collapse_shape {source.name} [[0, 1]] : {source.type} into"
    else:
        view = Memref(name, source.shape[::-1], source.steps[::-1])
        text = f"memref.transpose {source.name} (a, b) -> (b, a) : {source.type} to"
    return f"{text} {view.type}", view
