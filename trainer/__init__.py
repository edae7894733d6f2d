"""WGAN-GP in TensorFlow, usable without the pipeline: see `trainer.loop.train`."""

import os


def set_environment() -> None:
    """Sets the environment variables that TensorFlow reads once, on import."""
    os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")  # TFMA and TPUStrategy expect Keras 2
    # TensorFlow turns oneDNN on only for the newest CPUs, but it speeds up training on older ones
    # too. A TPU's host has little to gain, and keeps TensorFlow's own choice.
    if "TPU_LIBRARY_PATH" not in os.environ:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


set_environment()
