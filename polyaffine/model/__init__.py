"""Loop nests as domains, index expressions and accesses, and their lowering to isl."""
