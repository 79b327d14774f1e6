"""Python functions, translated to MLIR text that answers in their own names and lines."""
