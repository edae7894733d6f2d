import pickle

import pytest

from components import beam_jobs


@pytest.fixture
def without_beam(monkeypatch):
    """Runs each job in turn, which spares a test of many small inputs a pipeline for each."""

    def run_each(settings, name, work, jobs):
        for job in jobs:
            work(pickle.loads(pickle.dumps(job)))

    monkeypatch.setattr(beam_jobs, "run_each", run_each)
