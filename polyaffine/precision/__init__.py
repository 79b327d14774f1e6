"""Compares dependence tests with each other, and with what running the code shows."""
