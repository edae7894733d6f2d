"""WGAN-GP in TensorFlow, usable without the pipeline: see `trainer.loop.train`."""

import os

# TFMA and TPUStrategy expect Keras 2, and TensorFlow reads this once, on import.
os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
