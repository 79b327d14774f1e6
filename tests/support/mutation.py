"""Changes MLIR text at random: in any way at all, or in ways that tend to keep it readable."""

import re

from polyaffine.ir.syntax.lexer import tokenize

_NUMBERS = [0, 1, 2, 3, 7, 64, 1000003, 2**31 - 1, 2**32, 2**63 - 1, 2**63, 10**30]
_SCALARS = ["index", "i1", "i8", "i32", "i64", "i128", "i0", "ui8", "f16", "f32", "f64"]
_SCALAR = r"\b(?:index|[if]\d+)\b|(?<=x)(?:index|[if]\d+)\b"
#: Words that can stand in each other's place.
_KIN = [
    *(
        [f"arith.{name}" for name in names.split()]
        for names in (
            "addi subi muli divsi divui remsi remui floordivsi ceildivsi ceildivui andi ori xori"
            " shli shrsi shrui minsi maxsi minui maxui",
            "addf subf mulf divf maximumf minnumf",
            "index_cast index_castui extsi extui trunci sitofp fptosi bitcast",
        )
    ),
    *map(
        str.split,
        (
            "+ - * mod floordiv ceildiv",
            "eq ne slt sle sgt sge ult ule ugt uge",
            "min max",
            "true false",
            "private public",
            "affine.load memref.load vector.load affine.vector_load my.load",
            "affine.store memref.store vector.store affine.vector_store my.store",
            "affine.apply affine.min affine.max",
            "affine.yield scf.yield return func.return scf.reduce",
            "affine.for scf.for my.for",
            "memref.alloc memref.alloca",
            "memref.cast memref.memory_space_cast builtin.unrealized_conversion_cast",
        ),
    ),
]
_KIN_OF = {word: kin for kin in _KIN for word in kin}


def mutant(text, generator):
    """Return `text` with a few changes."""
    for _ in range(generator.choice([1, 1, 2, 3])):
        text = generator.choice(_MUTATIONS)(text, generator)
    return text


def _change_token(text, generator, fits, change):
    """Replace a token that `fits` by `change(token, the tokens before it)`."""
    texts, starts = tokenize(text)
    places = [at for at, token in enumerate(texts) if token and fits(token)]
    if not places:
        return text
    at = generator.choice(places)
    new = change(texts[at], texts[:at] or texts)
    return text[: starts[at]] + new + text[starts[at] + len(texts[at]) :]


def _any_token(text, generator):
    def change(token, before):
        alike = generator.choice([t for t in before if t[:1] == token[0]] or [token])
        return generator.choice(["", generator.choice(before), alike, f"{alike}, {alike}"])

    return _change_token(text, generator, bool, change)


def _name(text, generator):
    """Use a recent value, block, symbol or alias in the place of another."""

    def change(token, before):
        return generator.choice([t for t in before if t[:1] == token[0]][-12:] or [token])

    return _change_token(text, generator, lambda token: token[0] in "%^@#", change)


def _word(text, generator):
    def change(token, _):
        word = token.strip('"')
        return token.replace(word, generator.choice(_KIN_OF[word]))

    return _change_token(text, generator, lambda token: token.strip('"') in _KIN_OF, change)


def _number(text, generator):
    def change(token, _):
        number = generator.choice([*_NUMBERS, int(token) + 1, int(token) - 1])
        return str(generator.choice([number, number, -number]))

    return _change_token(text, generator, str.isdecimal, change)


def _subscript(text, generator):
    """Make a variable in a subscript or a map into an expression."""
    operator, number = generator.choice(_KIN_OF["mod"]), generator.choice(_NUMBERS)
    found = re.findall(r"affine\.\w*(?:load|store)[^\[\n]*\[[^\]]*%\w+|-> \([^)]*[ds]\d", text)
    old = generator.choice(found) if found else ""
    return text.replace(old, f"{old} {operator} {number}", 1) if old else text


def _scalar_type(text, generator):
    old, new = generator.choice(re.findall(_SCALAR, text) or ["f32"]), generator.choice(_SCALARS)
    return re.sub(_SCALAR, lambda match: new if match[0] == old else match[0], text)


def _shaped_type(text, generator):
    """Change one extent, or the rank or the layout, of a type: once, or wherever it stands."""
    old = generator.choice(re.findall(r"(?:memref|vector)<[^<>]*>", text) or ["memref<f32>"])
    extent = generator.choice(["?", "?", "*", *_NUMBERS])
    strides = ", ".join(generator.choice(["0", "1", "-1", "?"]) for _ in re.findall(r"[\d?]x", old))
    choices = [
        re.sub(r"(\d+|\?)x", f"{extent}x", old, count=1),
        old.replace("<", f"<{extent}x"),
        f"{old[:-1]}, strided<[{strides}], offset: ?>>",
    ]
    return text.replace(old, generator.choice(choices), generator.choice([1, -1, -1]))


def _line(text, generator):
    """Drop, repeat or move a line."""
    lines = text.splitlines(keepends=True) or [""]
    at = generator.randrange(len(lines))
    line = lines.pop(at)
    for _ in range(generator.randint(0, 2)):
        lines.insert(max(0, at + generator.randint(-3, 3)), line)
    return "".join(lines)


_MUTATIONS = [_any_token, _name, _word, _number, _subscript, _scalar_type, _shaped_type, _line]
