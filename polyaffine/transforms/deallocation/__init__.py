"""The parts of dealloc simplification: what is known of conditions, and what replaces an op."""
