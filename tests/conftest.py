import gc
import json
import os
import sys
from collections import Counter
from pathlib import Path

# Google's libraries would otherwise look for a cloud metadata server.
os.environ.update(NO_GCE_CHECK="true", TPU_SKIP_MDS_QUERY="1", TF_CPP_MIN_LOG_LEVEL="2")
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", TF_NUM_INTRAOP_THREADS="1")

import hypothesis
import pytest

from trainer.settings import TrainSettings

gc.set_threshold(50_000)  # as the commands do: tracing makes millions of objects
hypothesis.settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None)
hypothesis.settings.load_profile("quick")
DURATIONS = Path(__file__).with_name("durations.json")  # seconds, by file


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="only the files that are marked fast")
    parser.addoption("--store-durations", action="store_true", help=f"rewrite {DURATIONS.name}")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that both workers end together."""
    seconds = json.loads(DURATIONS.read_text())
    items.sort(key=lambda item: -seconds.get(item.nodeid.partition("::")[0], 0))


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("store_durations"):
        seconds = Counter()
        for outcome in ("", "passed"):  # the first has fixtures' set-up
            for report in terminalreporter.stats.get(outcome, ()):
                seconds[report.nodeid.partition("::")[0]] += report.duration
        long = {name: round(total) for name, total in seconds.most_common() if total >= 5}
        DURATIONS.write_text(json.dumps(long, indent=1) + "\n")


def pytest_ignore_collect(collection_path, config):
    """By its text, since importing a file to see its marks may load TensorFlow."""
    if config.getoption("fast") and collection_path.match("test_*.py"):
        return "pytestmark = pytest.mark.fast" not in collection_path.read_text()
    return None


def pytest_sessionstart(session):
    """The first op fixes a process's devices, so they are set before any test is imported."""
    config = session.config
    if not (config.getoption("fast") or config.pluginmanager.has_plugin("dsession")):
        # Not at the top, where pytest would hold back TensorFlow's log lines until after its count.
        from trainer.devices import strategy

        strategy.place(TrainSettings(device="cpu", replicas=8))


@pytest.fixture(autouse=True)
def _fast_means_no_tensorflow(request):
    yield
    assert not (request.config.getoption("fast") and "tensorflow" in sys.modules)


@pytest.fixture
def made_up(tmp_path, monkeypatch):
    from tests.made_up import MadeUp  # which loads TensorFlow

    return MadeUp(tmp_path, monkeypatch)
