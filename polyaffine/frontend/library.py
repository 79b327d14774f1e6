"""The built-in, `math` and NumPy functions whose effects are known."""

from __future__ import annotations

import ast
import math
from functools import partial, reduce

from polyaffine.frontend.code import Code
from polyaffine.frontend.scopes import Scope
from polyaffine.frontend.values import BOOL, FLOAT, INTEGER, Kind, Value, annotated


def _in(module: str, names: str) -> set[str]:
    return {f"{module}.{name}" for name in names.split()}


CONSTANTS = {
    f"{module}.{name}": getattr(math, name)
    for module in ("math", "numpy")
    for name in ("pi", "e", "inf", "nan")
} | {"math.tau": math.tau}

#: Makers of a new array from a shape, or with `_like` from another array, and what it then holds.
ALLOCATORS = {"numpy.empty": None, "numpy.zeros": 0, "numpy.ones": 1, "numpy.full": None}
#: Other makers of a new array. What they read and write is not modelled.
_COPIERS = _in("numpy", "arange array copy eye identity linspace random.rand random.randn")

#: Functions of one float that the `math` dialect has under the same name.
_MATH_OPS = """acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor log
    log10 log1p log2 sin sinh sqrt tan tanh trunc"""
_LOWERED = _in("math", _MATH_OPS) | _in("numpy", _MATH_OPS)
#: NumPy's other scalar functions, by their number of arguments. One more would be the output.
_UNARY = """arccos arccosh arcsin arcsinh arctan arctanh deg2rad degrees fabs float16 float32 int8
    int16 int32 isfinite isinf isnan logical_not rad2deg radians reciprocal rint round sign signbit
    sinc uint8 uint16 uint32 uint64"""
_BINARY = """arctan2 atan2 copysign fmod gcd heaviside hypot lcm ldexp logaddexp logaddexp2
    logical_and logical_or logical_xor nextafter"""
_ARITIES = {
    function: arity
    for arity, names in enumerate((_UNARY, _BINARY, "clip where"), 1)
    for function in _in("numpy", names)
}
#: The rest of `math`, but for those that take or give several numbers at once.
_MATH = """atan2 comb copysign degrees fabs factorial fma fmod gamma gcd hypot isclose isfinite
    isinf isnan isqrt lcm ldexp lgamma nextafter perm pow radians remainder ulp"""
_OPERATORS: dict[str, type[ast.operator]] = {
    "pow": ast.Pow, "numpy.power": ast.Pow, "numpy.add": ast.Add, "numpy.subtract": ast.Sub,
    "numpy.multiply": ast.Mult, "numpy.divide": ast.Div, "numpy.floor_divide": ast.FloorDiv,
    "numpy.mod": ast.Mod, "numpy.remainder": ast.Mod,
}  # fmt: skip
_EXTREMA = {
    "numpy.minimum": "minimumf", "numpy.maximum": "maximumf", "numpy.fmin": "minnumf",
    "numpy.fmax": "maxnumf",
}  # fmt: skip
_CASTS = {
    "bool": BOOL, "int": INTEGER, "numpy.int64": INTEGER, "numpy.intp": INTEGER, "float": FLOAT,
    "numpy.float64": FLOAT,
}  # fmt: skip
_ROUNDINGS = "round", "math.floor", "math.ceil", "math.trunc"
_ABSOLUTE = "abs", "numpy.abs", "numpy.absolute"
SCALAR_FUNCTIONS = {"min", "max", "round", "numpy.square"}.union(
    _ABSOLUTE, _OPERATORS, _EXTREMA, _CASTS, _LOWERED, _ARITIES, _in("math", _MATH)
)


def scalar_call(code: Code, function: str, arguments: list[Value]) -> Value | None:
    """Return what `function` gives for these numbers, unless it takes more or fewer."""
    numbers, count = code.numbers, len(arguments)
    if function in ("min", "max") and count > 1:
        return reduce(partial(numbers.extremum, function), arguments)
    if function in _OPERATORS and count == 2:
        return numbers.binary(_OPERATORS[function], *arguments)
    if function in _EXTREMA and count == 2:
        if any(argument.kind.element == FLOAT for argument in arguments):
            return numbers.apply(f"arith.{_EXTREMA[function]}", FLOAT, *arguments)
        return numbers.extremum(_EXTREMA[function][:3], *arguments)
    if count == 1 and (result := _unary(code, function, arguments[0])):
        return result
    module, _, name = function.partition(".")
    if module in ("math", "round") or _ARITIES.get(function) == count:
        kind = Kind(BOOL if name.startswith("is") and name != "isqrt" else FLOAT)
        return Value(code.writer.pure(code.call(function, arguments, kind)), kind)
    return None


def _unary(code: Code, function: str, value: Value) -> Value | None:
    numbers, is_float = code.numbers, value.kind.element == FLOAT
    if function in _ROUNDINGS:
        op = "math.roundeven" if function == "round" else function
        value, function = numbers.apply(op, FLOAT, value) if is_float else value, "int"
    if function in _CASTS:
        # The result says nothing of the argument's type.
        cast = numbers.cast(value, _CASTS[function])
        return Value(cast.name, cast.kind)
    if function in _ABSOLUTE:
        if is_float:
            return numbers.apply("math.absf", FLOAT, value)
        return numbers.extremum("max", value, numbers.negate(value))
    if function == "numpy.square":
        return numbers.binary(ast.Mult, value, value)
    if function in _LOWERED:
        return numbers.apply(function.replace("numpy", "math"), FLOAT, value)
    return None


def is_copy(scope: Scope, node: ast.AST | None) -> bool:
    """Return whether `node` gives an array that shares no memory with any other."""
    if not isinstance(node, ast.Call) or any(k.arg in ("copy", None) for k in node.keywords):
        return False
    function = (scope.meaning(node.func) or "").removesuffix("_like")
    return function in _COPIERS or function in ALLOCATORS


def new_array(
    code: Code, call: ast.Call, sizes: list[Value], fill: Value | None, model: Value | None
) -> Value:
    """Return an array of those sizes. `model` is the array that they are taken from, if any."""
    dtypes = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
    element = annotated(" ".join(code.file.excerpt(dtype) for dtype in dtypes))[0]
    like = code.guesses.value("", call, element, len(sizes))
    if model:
        code.guesses.want_rank(model, like.rank)
    if like.rank > len(sizes):
        return fresh_array(code, "a shape of unknown length", like)
    array = code.allocate(like, sizes, code.file.excerpt(call))
    if fill:
        fill = code.numbers.cast(fill, like.kind.element)
        code.writer.effect(
            f"linalg.fill ins({fill.name} : {fill.kind}) outs({array.name} : {array.kind})",
            label=code.file.excerpt(call),
        )
    return array


def fresh_array(code: Code, label: str, like: Value) -> Value:
    """Return a new array, of which neither the sizes nor the contents are known."""
    node, size = code.writer.node, Value("", Kind(INTEGER))
    assert isinstance(node, ast.expr)
    name = code.file.excerpt(node)
    sizes = [code.unknown(label, size, name=f"{name}.shape[{k}]") for k in range(like.rank)]
    array = code.allocate(like, sizes, name)
    code.writer.effect(code.call("unmodelled", [array], None), label=label)
    return array
