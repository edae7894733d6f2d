import pickle

import pytest

from components.settings import BeamSettings, DataSettings


@pytest.fixture
def read(tmp_path_factory):
    """Ingests and transforms a source, and returns the data set."""
    from components.transform.transform import prepare

    def run(path, beam=(), **settings):
        data = DataSettings(path=str(path), **settings)
        return prepare(data, BeamSettings(args=beam), str(tmp_path_factory.mktemp("read")))

    return run


@pytest.fixture
def without_beam(monkeypatch):
    """Runs each job in turn, which spares a test of many small inputs a pipeline for each."""
    from components import beam_jobs

    def run_each(settings, name, work, jobs):
        for job in jobs:
            work(pickle.loads(pickle.dumps(job)))

    monkeypatch.setattr(beam_jobs, "run_each", run_each)
