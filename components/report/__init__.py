"""The run's report."""
