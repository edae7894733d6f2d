"""All that the serving folder holds: versions, withdrawals, the runs' history and the lock."""
