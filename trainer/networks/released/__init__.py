"""Earlier generations of the networks, and their recipes. Nothing here may change.

Stored checkpoints need them. A run of the default networks imports none of this.
"""
