"""Questions to the dependence graph: parallelism, reductions, privatization, legality."""
