"""The parts of inlining: which functions, at which calls, and the text of a copy."""
