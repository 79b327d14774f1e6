"""Reads attributes into the Python values that `Op.attributes` holds."""

from __future__ import annotations

import re
from typing import Any

from polyaffine.ir.nodes import SymbolRef, Verbatim
from polyaffine.ir.syntax.cursor import Cursor
from polyaffine.ir.syntax.expressions import read_map, read_set
from polyaffine.ir.syntax.lexer import is_word, unquote
from polyaffine.ir.syntax.types import read_strided, read_type, starts_type
from polyaffine.ir.types import I1, UNKNOWN, Type

#: The most elements of a dense integer vector that is read into a tuple.
_SMALL = 1024
_I64 = Type("integer", "i64", 64)
_F64 = Type("float", "f64", 64)


def read_attribute(cursor: Cursor) -> Any:
    return read_typed_attribute(cursor)[0]


def read_typed_attribute(cursor: Cursor) -> tuple[Any, Type]:
    """Read an attribute, and return it with its type if it has one."""
    token = cursor.token
    if token[:1].isdigit() or token == "-":
        return _number(cursor)
    if token in ("true", "false"):
        return cursor.take() == "true", I1
    if token[:1] == '"':
        return unquote(cursor.take()), _trailing_type(cursor, UNKNOWN)
    if token[:1] == "#" and "." not in token and cursor.peek() != "<":
        if token not in cursor.aliases:
            raise cursor.error(f"undefined alias '{token}'")
        return cursor.aliases[cursor.take()]
    if token == "[":
        return tuple([read_attribute(cursor) for _ in cursor.items("[")]), UNKNOWN
    if reader := _READERS.get(token):
        return reader(cursor), UNKNOWN
    if token[:1] == "@":
        return read_symbol(cursor), UNKNOWN
    if starts_type(token):
        return read_type(cursor), UNKNOWN
    if cursor.accept("unit"):
        return True, UNKNOWN
    return _verbatim(cursor)


def read_dictionary(cursor: Cursor) -> dict[str, Any]:
    entries = {}
    for _ in cursor.items("{"):
        if not is_word(cursor.token) and cursor.token[:1] != '"':
            raise cursor.expected("the name of an attribute")
        name = unquote(cursor.take())
        entries[name] = read_typed_attribute(cursor)[0] if cursor.accept("=") else True
    return entries


def read_symbol(cursor: Cursor) -> SymbolRef:
    path = [read_symbol_name(cursor)]
    while cursor.accept("::"):
        path.append(read_symbol_name(cursor))
    return SymbolRef(tuple(path))


def read_symbol_name(cursor: Cursor) -> str:
    if cursor.token[:1] != "@" or cursor.token == "@":
        raise cursor.expected("a symbol")
    return unquote(cursor.take()[1:])


def _trailing_type(cursor: Cursor, default: Type) -> Type:
    return read_type(cursor) if cursor.accept(":") else default


def _literal(cursor: Cursor) -> int | float:
    if cursor.token in ("true", "false"):
        return cursor.take() == "true"
    digits = cursor.peek() if cursor.token == "-" else cursor.token
    if "." not in digits or not digits[0].isdigit():
        return cursor.integer()
    sign = -1 if cursor.accept("-") else 1
    return sign * float(cursor.take())


def _number(cursor: Cursor) -> tuple[Any, Type]:
    first = cursor.at
    number = _literal(cursor)
    type = _trailing_type(cursor, _F64 if isinstance(number, float) else _I64)
    if isinstance(number, float):
        if type.is_integral:
            raise cursor.error(f"expected an integer for the type {type}", first)
        return number, type
    if type.kind == "float":
        value = _from_bits(number, type)
        return Verbatim(cursor.text_from(first)) if value is None else value, type
    if type.is_integral and number.bit_length() > type.width:
        raise cursor.error(f"integer does not fit in {type}", first)
    return as_printed(number, type), type


def as_printed(number: int, type: Type) -> int:
    """Return a signless integer as MLIR prints it: `255 : i8` is -1, and `1 : i1` is true."""
    if type == I1:
        return bool(number)
    if type.text[0] == "i" and number > 0 and number.bit_length() == type.width:
        return number - (1 << type.width)
    return number


def _from_bits(bits: int, type: Type) -> float | None:
    """Return the float that a hexadecimal literal, such as an infinity, spells."""
    import struct

    code = {"f16": "e", "bf16": "f", "f32": "f", "f64": "d"}.get(type.text)
    if code is None or bits < 0 or bits.bit_length() > type.width:
        return None
    padded = bits.to_bytes(type.width // 8).ljust(struct.calcsize(code), b"\0")
    return float(struct.unpack(">" + code, padded)[0])


def _array(cursor: Cursor) -> tuple[int | float, ...]:
    cursor.expect("array")
    cursor.expect("<")
    read_type(cursor)
    entries = cursor.separated(lambda: _literal(cursor)) if cursor.accept(":") else []
    cursor.expect(">")
    return tuple(entries)


def _verbatim(cursor: Cursor) -> tuple[Any, Type]:
    first = cursor.at
    name = cursor.token
    if not is_word(name) and name[:1] != "#":
        raise cursor.expected("an attribute")
    cursor.at += 1
    if name == "distinct" and cursor.token == "[":
        cursor.skip_brackets()
    if cursor.token == ("(" if name == "loc" else "<"):
        cursor.skip_brackets()
    text = cursor.text_from(first)
    if not cursor.accept(":"):
        return Verbatim(text), UNKNOWN
    type = read_type(cursor)
    entries = _small_integers(text, type)
    return Verbatim(f"{text} : {type}") if entries is None else entries, type


def _small_integers(text: str, type: Type) -> tuple[int, ...] | None:
    """Return the entries of a short dense vector of integers, or None if it is anything else."""
    if not text.startswith("dense<") or len(text) > 32 * _SMALL:
        return None
    if not (type.element and type.element.is_integral and type.shape and len(type.shape) == 1):
        return None
    size = type.shape[0]
    words = "".join(text[len("dense<") : -1].split()).strip("[]").split(",")
    if size is None or size > _SMALL or len(words) not in (1, size):
        return None
    if not all(re.fullmatch(r"-?[0-9]{1,40}|true|false", word) for word in words):
        return None
    numbers = [word == "true" if word.isalpha() else int(word) for word in words]
    entries = tuple(as_printed(number, type.element) for number in numbers)
    return entries * size if len(entries) == 1 else entries


_READERS = {
    "{": read_dictionary,
    "affine_map": read_map,
    "affine_set": read_set,
    "array": _array,
    "strided": read_strided,
}
