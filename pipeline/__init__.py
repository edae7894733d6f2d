"""What runs, and where: the config, the graph, its local runner and the command line."""

import trainer  # noqa: F401  (keeps moved modules importable)
