"""Tuning and the study, which train many short runs and push nothing."""
