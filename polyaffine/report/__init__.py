"""Answers as text, JSON, DOT and HTML."""
