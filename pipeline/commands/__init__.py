"""One module for each command: its result, its work, its view, its options and its Python twin.

`wgan NAME` runs the `command` of the module NAME. Each refuses what it can before it loads a
framework, so the frameworks are imported inside the work.
"""
