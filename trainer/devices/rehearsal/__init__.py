"""TensorFlow's real TPUStrategy on logical CPUs: what a TPU would be handed, with no TPU.

It leans on TensorFlow's private interfaces, so nothing here is imported by an ordinary run.
"""
