"""`wgan export`: the generator for runtimes other than TensorFlow."""
