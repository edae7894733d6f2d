"""Names for things by their content."""

import hashlib
import json
from typing import Any

DIGEST = r"[0-9a-f]{20}"  # matches what `digest` gives


def digest(value: Any) -> str:
    """Returns a short stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]
