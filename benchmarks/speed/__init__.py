"""`make bench`: ours and each peer in turn, on one machine."""
