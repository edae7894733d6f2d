"""All that the serving folder holds: versions, staged models, decisions, history and the lock."""
