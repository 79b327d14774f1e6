"""Runs MLIR under mlir-runner, and compares a module with its rewrite.

    calls = [Call("shift", n, k) for n in range(4) for k in (-1, 0, 1)]
    assert_same(original, rewritten, calls)                      # bit for bit
    assert_same(original, rewritten, calls, tolerance=1e-9, openmp=True)
    execute(text, [Call("sum", 3, memrefs={0: [1, 2, 3]})])[0].results   # [array(6)]
    run(text)                                                    # what its own @main prints

A module is text, or anything whose `str` is. One `execute` takes about 0.2 s however many calls it
makes, so put many functions in one module and many calls in one list.

Arguments may be scalars, and ranked memrefs of scalars with an identity or strided layout. Results
may be those, or vectors. Signatures are taken from mlir-opt, so nothing here trusts polyaffine.
"""

import math
import os
import re
import tempfile
from typing import NamedTuple

import numpy as np

from tests.support.tools import llvm_path, mlir_opt, run_tool

_TO_SCF = (
    "--convert-linalg-to-loops", "--bufferization-lower-deallocations",
    "--convert-bufferization-to-memref", "--convert-vector-to-scf", "--expand-realloc",
    "--expand-strided-metadata", "--affine-expand-index-ops", "--lower-affine",
    "--scf-forall-to-parallel", "--arith-expand",
)  # fmt: skip
# An alloca_scope must have one block, which it briefly has not: hence --verify-each=false.
_TO_LLVM = (
    "--verify-each=false", "--convert-scf-to-cf", "--convert-vector-to-llvm",
    "--convert-math-to-llvm", "--convert-math-to-libm", "--finalize-memref-to-llvm",
    "--convert-to-llvm", "--convert-openmp-to-llvm", "--reconcile-unrealized-casts",
)  # fmt: skip


def run(text, *, entry="main", openmp=False, pass_fds=()):
    """Call `@entry`, of type `() -> ()`, and return what it prints.

    With `openmp`, each outermost parallel loop runs on two threads.
    """
    threads = ["--convert-scf-to-openmp"] if openmp else []
    lowered = mlir_opt(text, *_TO_SCF, *threads, *_TO_LLVM)
    names = ["mlir_c_runner_utils", "mlir_runner_utils", *(["omp"] if openmp else [])]
    libraries = [f"--shared-libs={llvm_path(f'lib/lib{name}.so*')}" for name in names]
    flags = ["-e", entry, "--entry-point-result=void", *libraries]
    env = {**os.environ, "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    return run_tool("mlir-runner", *flags, text=lowered, env=env, pass_fds=pass_fds)


class Call:
    """A call of `@function`, with `scalars` for its parameters that are no memrefs, in order.

    Scalars left out are 3, or 1.5. Each `?` size of a memref is `size`. Contents depend on `seed`:
    integers are from 0 to 15, and floats from 0.5 to 2. `memrefs` gives other contents, by the
    position among all parameters: an array, which sets the `?` sizes too, or a function from the
    default array to one.
    """

    def __init__(self, function, *scalars, size=64, seed=0, memrefs=None):
        self.function = function.removeprefix("@")
        self.scalars = scalars
        self.size = size
        self.seed = seed
        self.memrefs = memrefs or {}

    def __repr__(self):
        return f"@{self.function}({', '.join(map(str, self.scalars))})"


class Outcome(NamedTuple):
    """What a call returned, and what its memref arguments then held, as numpy arrays."""

    results: list
    memrefs: list


def execute(text, calls, *, openmp=False):
    """Make the calls, each on fresh buffers, and return an Outcome for each."""
    module = mlir_opt(text, "--mlir-print-op-generic", "--mlir-print-local-scope")
    with tempfile.TemporaryFile() as inputs, tempfile.TemporaryFile() as outputs:
        driver = _Driver(module, inputs, outputs)
        readers = [driver.add(call) for call in calls]
        inputs.seek(0)
        descriptors = (inputs.fileno(), outputs.fileno())
        run(driver.text(), entry="__driver", openmp=openmp, pass_fds=descriptors)
        outputs.seek(0)
        return [read() for read in readers]


def assert_same(original, rewritten, calls, *, tolerance=0.0, openmp=False):
    """Check that every call has the same outcome in both modules, and return the outcomes.

    Floats agree if they have the same bits or are both NaN, or else within the relative and
    absolute `tolerance` if it is not 0. `openmp` applies to the rewritten module only.
    """
    calls = list(calls)
    assert calls
    expected = execute(original, calls)
    found = execute(rewritten, calls, openmp=openmp)
    for call, before, after in zip(calls, expected, found, strict=True):
        for part in Outcome._fields:
            pairs = zip(getattr(before, part), getattr(after, part), strict=True)
            for position, (old, new) in enumerate(pairs):
                if not _agree(old, new, tolerance):
                    raise AssertionError(f"{call}: {part}[{position}] was\n{old}\nand is\n{new}")
    return expected


def _agree(old, new, tolerance):
    if old.shape != new.shape:
        return False
    if old.dtype.kind != "f":
        return np.array_equal(old, new)
    if tolerance:
        return np.allclose(old, new, rtol=tolerance, atol=tolerance, equal_nan=True)
    identical = (old == new) & (np.signbit(old) == np.signbit(new))
    return (identical | (np.isnan(old) & np.isnan(new))).all()


class _Type:
    """A scalar, vector or memref type. None stands for `?`."""

    _SHAPED = re.compile(
        r"(memref|vector)<((?:[\d?]+x)*)(\w+)(?:, strided<\[(.*)\](?:, offset: (.+))?>)?>"
    )

    def __init__(self, text):
        shaped = self._SHAPED.fullmatch(text)
        kind, shape, element, strides, offset = shaped.groups() if shaped else ("", "", text, "", 0)
        assert re.fullmatch(r"index|i(1|8|16|32|64)|f(16|32|64)", element), f"cannot pass {text}"
        self.text, self.kind, self.element = text, kind, element
        self.shape = self._numbers(shape)
        self.strides = None if strides is None else self._numbers(strides)
        self.offset = self._numbers(offset or "0")[0]
        special = {"index": "i8", "i1": "?"}
        self.dtype = np.dtype(special.get(element) or f"{element[0]}{int(element[1:]) // 8}")

    @staticmethod
    def _numbers(text):
        return [None if n == "?" else int(n) for n in re.findall(r"\?|-?\d+", text)]

    def spell(self, kind, shape):
        sizes = "".join("?x" if size is None else f"{size}x" for size in shape)
        return f"{kind}<{sizes}{self.element}>"

    def places(self, shape):
        """Return the strides, and where each element lies in a flat buffer."""
        strides, extent = list(self.strides or [None] * len(shape)), 1
        for axis in reversed(range(len(shape))):
            if strides[axis] is None:
                strides[axis] = extent
            extent = max(extent, strides[axis] * shape[axis])
        steps = zip(np.indices(shape), strides, strict=True)
        start = np.full(shape, self.offset or 0)
        return strides, sum((index * stride for index, stride in steps), start)


def _types(text):
    return [_Type(found) for found in re.findall(r"\w+(?:<(?:[^<>]|<[^<>]*>)*>)?", text)]


def _contents(call, position, type_):
    given = call.memrefs.get(position, lambda default: default)
    if callable(given):
        random = np.random.default_rng([call.seed, position])
        shape = [call.size if size is None else size for size in type_.shape]
        if type_.dtype.kind == "f":
            given = given(random.uniform(0.5, 2, shape))
        else:
            given = given(random.integers(2 if type_.element == "i1" else 16, size=shape))
    contents = np.asarray(given).astype(type_.dtype)
    sizes = zip(type_.shape, contents.shape, strict=True)
    assert all(size in (None, actual) for size, actual in sizes), f"{call}: not a {type_.text}"
    return contents


class _Driver:
    """Writes `@__driver`, which reads arguments from one file and writes outcomes to another."""

    _SIGNATURE = re.compile(
        r'function_type = \((.*?)\) -> (.*?), (?:\w+ = .*?|no_inline, )?sym_name = "(.*?)"'
    )

    def __init__(self, module, inputs, outputs):
        self._module = module
        self._signatures = {name: types for *types, name in self._SIGNATURE.findall(module)}
        self._inputs, self._outputs = inputs, outputs
        self._functions = []
        self._lines = []

    def text(self):
        calls = [f"func.call @__call{n}() : () -> ()" for n in range(len(self._functions))]
        added = [
            "func.func private @read(i32, index, index) -> index",
            "func.func private @write(i32, index, index) -> index",
            *self._functions,
            "func.func @__driver() {", *calls, "return }",
        ]  # fmt: skip
        end = self._module.rindex("\n})")
        return "\n".join([self._module[:end], *added, self._module[end:]])

    def add(self, call):
        """Add a call, and return a function that reads its Outcome from the output file."""
        signature = self._signatures[call.function]
        parameters, results = map(_types, signature)
        self._lines = []
        scalars, arguments, buffers = list(call.scalars), [], []
        for position, type_ in enumerate(parameters):
            if type_.kind == "memref":
                argument, save = self._pass_memref(type_, _contents(call, position, type_))
                buffers.append(save)
            else:
                default = 1.5 if type_.dtype.kind == "f" else 3
                argument = self._constant(scalars.pop(0) if scalars else default, type_)
            arguments.append(argument)
        assert not scalars, f"{call} has too many scalars"
        self._lines.append(
            f'{f"%r:{len(results)} = " if results else ""}func.call @"{call.function}"'
            f"({', '.join(arguments)}) : ({signature[0]}) -> {signature[1]}"
        )
        returned = [self._save_result(f"%r#{n}", type_) for n, type_ in enumerate(results)]
        held = [save() for save in buffers]
        heading = f"func.func @__call{len(self._functions)}() {{"
        self._functions.append("\n".join([heading, *self._lines, "return }"]))
        return lambda: Outcome([read() for read in returned], [read() for read in held])

    def _define(self, op):
        name = f"%v{len(self._lines)}"
        self._lines.append(f"{name} = {op}")
        return name

    def _index(self, number):
        return self._define(f"arith.constant {number} : index")

    def _constant(self, number, type_):
        value = np.array(number).astype(type_.dtype)
        literal = hex(value.view(f"u{value.itemsize}")) if value.dtype.kind == "f" else int(value)
        return self._define(f"arith.constant {literal} : {type_.text}")

    def _transfer(self, function, file, buffer, buffer_type, size):
        descriptor = self._define(f"arith.constant {file.fileno()} : i32")
        address = self._define(
            f"memref.extract_aligned_pointer_as_index {buffer} : {buffer_type} -> index"
        )
        self._define(
            f"func.call @{function}({descriptor}, {address}, {size}) : (i32, index, index) -> index"
        )

    def _read_back(self, type_, shape):
        data = self._outputs.read(math.prod(shape) * type_.dtype.itemsize)
        return np.frombuffer(data, type_.dtype).reshape(shape)

    def _pass_memref(self, type_, contents):
        """Return the argument, and a function that adds the code to save it after the call."""
        strides, places = type_.places(contents.shape)
        flat = np.zeros(np.max(places, initial=0) + 1, type_.dtype)
        flat[places] = contents
        self._inputs.write(flat.tobytes())
        flat_type = type_.spell("memref", flat.shape)
        buffer, size = self._define(f"memref.alloc() : {flat_type}"), self._index(flat.nbytes)
        self._transfer("read", self._inputs, buffer, flat_type, size)
        layout = f", strided<{strides}, offset: {type_.offset or 0}>>"
        static = type_.spell("memref", contents.shape)[:-1] + layout
        view = self._define(
            f"memref.reinterpret_cast {buffer} to offset: [{type_.offset or 0}], "
            f"sizes: {list(contents.shape)}, strides: {strides} : {flat_type} to {static}"
        )

        def save():
            self._transfer("write", self._outputs, buffer, flat_type, size)
            return lambda: self._read_back(type_, flat.shape)[places]

        return self._define(f"memref.cast {view} : {static} to {type_.text}"), save

    def _save_result(self, value, type_):
        """Add the code that saves `value`, and return a function that reads it back."""
        if type_.kind == "memref":
            return self._save_memref(value, type_)
        count = math.prod(type_.shape)
        buffer_type = type_.spell("memref", [count])
        buffer, zero = self._define(f"memref.alloca() : {buffer_type}"), self._index(0)
        if type_.kind == "vector":
            lanes = type_.spell("vector", [count])
            flat = self._define(f"vector.shape_cast {value} : {type_.text} to {lanes}")
            self._lines.append(f"vector.store {flat}, {buffer}[{zero}] : {buffer_type}, {lanes}")
        else:
            self._lines.append(f"memref.store {value}, {buffer}[{zero}] : {buffer_type}")
        size = self._index(count * type_.dtype.itemsize)
        self._transfer("write", self._outputs, buffer, buffer_type, size)
        return lambda: self._read_back(type_, type_.shape)

    def _save_memref(self, value, type_):
        axes = range(len(type_.shape))
        sizes = [self._define(f"memref.dim {value}, {self._index(n)} : {type_.text}") for n in axes]
        read_sizes = [self._save_result(size, _Type("index")) for size in sizes]
        dynamic = ", ".join(sizes[axis] for axis in axes if type_.shape[axis] is None)
        dense = type_.spell("memref", type_.shape)
        copy = self._define(f"memref.alloc({dynamic}) : {dense}")
        self._lines.append(f"memref.copy {value}, {copy} : {type_.text} to {dense}")
        total = self._index(type_.dtype.itemsize)
        for size in sizes:
            total = self._define(f"arith.muli {total}, {size} : index")
        self._transfer("write", self._outputs, copy, dense, total)
        return lambda: self._read_back(type_, [int(read()) for read in read_sizes])
