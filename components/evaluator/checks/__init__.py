"""The gate's rules. A new check is one function here, and one row in `components.rules.RULES`.

A function takes its piece of `evidence.Evidence` and the gate's settings, and gives a `Check`.
"""
