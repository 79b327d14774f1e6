"""Bounds on input, all well above real use. Text past one of them is refused by name."""

#: Characters in a file.
FILE_SIZE = 1_000_000_000
#: Regions around an op.
REGION_DEPTH = 100
#: Brackets around a part of a type, an attribute or an affine expression, aliases expanded.
BRACKET_DEPTH = 64
#: Levels in the tree of an affine expression. A sum of n terms takes log2(n) of them.
EXPRESSION_DEPTH = 100
#: Tokens in an affine expression.
EXPRESSION_SIZE = 100_000
#: Characters that the aliases in an alias's definition stand for.
ALIAS_SIZE = 1_000_000
#: Characters in an integer literal.
INTEGER_LENGTH = 1_000
#: Results of one op.
RESULTS = 10_000
#: Bits in an integer type that is looked into. A wider one is read, as a type of no known kind.
INTEGER_WIDTH = 1_024
