import os

# Google's libraries would otherwise look for a cloud metadata server.
os.environ.update(NO_GCE_CHECK="true", TPU_SKIP_MDS_QUERY="1", TF_CPP_MIN_LOG_LEVEL="2")
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", TF_NUM_INTRAOP_THREADS="1")

import hypothesis

from trainer.settings import TrainSettings

hypothesis.settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None)
hypothesis.settings.load_profile("quick")


def pytest_sessionstart():
    """The first op fixes a process's devices, so they are set before any test is imported."""
    # Not at the top, where pytest would hold back TensorFlow's log lines until after its count.
    from trainer.devices import strategy

    strategy.place(TrainSettings(device="cpu", replicas=8))
