"""What one request may ask, on either protocol."""

MOST_BYTES = 4 << 20
MOST_IMAGES = 1_024
MOST_VALUES = 2**22  # in one answer, which JSON makes about four bytes each
