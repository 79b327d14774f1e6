"""The grammar of MLIR text. Each function reads one construct at a cursor."""
