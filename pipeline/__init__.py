"""What runs, and where: the config, the graph, its local runner and the command line."""
