"""The gate's checks. Each module's `judge(case)` measures, sets its limit and writes its message.

A new check is a module here, and its name in `components.settings.CHECK_NAMES`.
"""
