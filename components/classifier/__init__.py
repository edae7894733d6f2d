"""A small classifier that is trained from nothing: to try samples out, and to rank them."""
