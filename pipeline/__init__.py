"""What runs, and where: the config, the graph, its local runner and the command line."""

import trainer  # noqa: F401  (chooses Keras 2 before anything here imports TensorFlow)
