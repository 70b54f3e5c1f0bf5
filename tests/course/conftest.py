import pytest

from dedup_core.passes import registry


@pytest.fixture(autouse=True)
def own_passes(monkeypatch):
    """The passes that a lesson registers stay out of other tests."""
    monkeypatch.setattr(registry, "_REGISTERED", {})
