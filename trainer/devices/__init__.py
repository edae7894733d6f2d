"""Where training runs: the strategy, and the checks for a TPU that is not there."""
