"""Whether a loop transformation keeps every dependence in order."""
