"""Marks the names in a message that may tell who or what a picture shows.

A file's name often holds a patient's id. The console and the work folder show it between ‹ and ›,
and whatever leaves the work folder goes through `withheld`.
"""

import re

WITHHELD = "‹withheld›"
_MARKED = re.compile("‹[^‹›]*›")


def private(name: object) -> str:
    """Marks a file's name, a subject's id, or any text that may quote one."""
    return "‹" + str(name).replace("‹", "<").replace("›", ">") + "›"


def withheld(text: str) -> str:
    """Returns the text with each name that `private` marked replaced by ‹withheld›."""
    return _MARKED.sub(WITHHELD, text)
