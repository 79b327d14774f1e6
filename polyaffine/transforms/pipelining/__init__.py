"""Expands a loop and its schedule into a prologue, a kernel and an epilogue."""
