"""Relations, distances, verdicts and witnesses, against plain enumeration of generated nests."""

from collections import Counter

import pytest

from polyaffine.dependence import graph
from tests.support.enumeration import check_nest


@pytest.mark.parametrize("first", range(0, 90, 30))
def test_the_graph_is_what_running_shows(first):
    counts = sum(map(check_nest, range(first, first + 30)), Counter())
    assert min(counts["parallel loops"], counts["serial loops"], counts["dependences"]) > 10


def test_a_graph_that_loses_dependences_is_caught(monkeypatch):
    monkeypatch.setattr(graph.Graph, "_compute", lambda *_: None)
    with pytest.raises(AssertionError, match="the graph and the run differ"):
        for seed in range(10):
            check_nest(seed)
