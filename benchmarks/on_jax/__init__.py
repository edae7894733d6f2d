"""Trains the accelerator's recipe under JAX, from the XLA program that a TPU would be given."""
