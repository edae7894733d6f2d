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
