import pytest

from components import beam_jobs


@pytest.fixture
def without_beam(monkeypatch):
    """Runs each job in turn, which spares a test of many small inputs a pipeline for each."""
    monkeypatch.setattr(beam_jobs, "run_each", lambda _, name, work, jobs: list(map(work, jobs)))
