"""The TFX components. Each folder holds a thin `component.py` beside plain modules."""

import trainer  # noqa: F401  (chooses Keras 2 before anything here imports TensorFlow)
