"""Each metric, as pure functions from features or pixels to a figure."""
