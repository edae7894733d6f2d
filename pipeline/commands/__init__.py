"""Each command's work. The command line and `import wgan` only call these.

Each finds what it can wrong before it loads a framework, so its imports come in two parts.
"""
