"""Values that travel between tasks as text."""

import json
from typing import Any


def encode(value: Any) -> str:
    """JSON, with two pieces of text escaped that KFP's runners would substitute."""
    text = json.dumps(value, sort_keys=True)
    return text.replace("{{", "{\\u007b").replace("python3", "python\\u0033")
