"""Files: reading, writing, proving, checking and deleting them, on a disk or in a bucket."""
