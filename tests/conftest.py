from pathlib import Path

import pytest

from tests.support.tools import SHARED, shared


@pytest.fixture(autouse=True)
def _needs_its_corpus_file(request):
    """Skip or fail a test whose parameter is a file of a missing corpus."""
    parameters = request.node.callspec.params.values() if hasattr(request.node, "callspec") else ()
    if any(isinstance(value, Path) and value.is_relative_to(SHARED) for value in parameters):
        shared("corpus")
