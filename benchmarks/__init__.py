"""Measurements behind docs/benchmarks.md. Run each as `python -m benchmarks.NAME`."""

import os

os.environ.update(NO_GCE_CHECK="true", TPU_SKIP_MDS_QUERY="1", TF_CPP_MIN_LOG_LEVEL="2")

import trainer  # noqa: F401  (chooses Keras 2)
