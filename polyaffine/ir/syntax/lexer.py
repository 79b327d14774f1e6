"""Cuts text into tokens, which are plain strings, in one pass of one regular expression."""

from __future__ import annotations

import re
from itertools import accumulate
from typing import NamedTuple

_STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
_PLAIN = r'[^<>"/(%]'
VALUE = r"%(?:\d++|[\w$.-]++)(?:\s*+\#\d++)?"

# Plain shaped types and dense constants are single tokens: the first are looked up in a cache,
# and the second may be most of the file. An unclosed string matches no token and ends the pass.
_TOKEN = re.compile(
    rf"""(\s*+(?://[^\n\r]*+\s*+)*+)
    (?:(
        {VALUE}
      | [,=\[\]()}}<>]
      | (?:memref|tensor|vector)<{_PLAIN}*+(?:<{_PLAIN}*+>{_PLAIN}*+)*+>
      | dense<(?:"[^"]*+"|[^<>"/]*+)>
      | [A-Za-z_][\w$.]*+
      | 0x[0-9a-fA-F]++ | \d++(?:\.\d*+(?:[eE][-+]?\d++)?)?
      | \#-}} | [\#!^@][\w$.]++(?:-(?!>)[\w$.]*+)*+
      | @?{_STRING}
      | -> | :: | {{-\#
      | [^"]
    )|(?s:.*))""",
    re.VERBOSE | re.ASCII,
)


class Tokens(NamedTuple):
    """Token `k` is `texts[k]`, from `starts[k]` to `ends[k]`. The last is empty.

    It starts before the end of the text only where a string is not closed.
    """

    texts: list[str]
    starts: list[int]
    ends: list[int]


def tokenize(text: str, offset: int = 0) -> Tokens:
    """Return the tokens of `text`, which starts at `offset` in its file."""
    parts = _TOKEN.split(text)
    del parts[::3]
    last = parts.index(None, max(0, len(parts) - 4))
    parts[last:] = [""]
    edges = list(accumulate(map(len, parts), initial=offset))
    return Tokens(parts[1::2], edges[1::2], edges[2::2])


def is_word(token: str) -> bool:
    return token[:1].isalpha() or token[:1] == "_"


def unquote(token: str) -> str:
    """Return the string that a quoted token stands for, or a bare one as it is."""
    if token[0] != '"':
        return token
    if "\\" not in token:
        return token[1:-1]
    encoded = token[1:-1].encode(errors="surrogateescape")
    return re.sub(rb"\\([0-9a-fA-F]{2}|.)", _unescape, encoded).decode(errors="surrogateescape")


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    return bytes([int(code, 16)]) if len(code) == 2 else {b"n": b"\n", b"t": b"\t"}.get(code, code)
