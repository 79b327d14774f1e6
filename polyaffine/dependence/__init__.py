"""Dependence relations, the graph of them, dataflow and witnesses."""
