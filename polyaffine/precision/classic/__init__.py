"""The textbook dependence tests, in integers and fractions, with no use of isl."""
