"""Limits on input, set above what cameras produce. docs/data.md states them."""

MAX_PIXELS = 256_000_000  # the largest phone sensors have 200 million
MAX_PIXELS_IN_PAGES = 16 * MAX_PIXELS  # of one TIFF
MAX_FILE_BYTES = 1 << 30
MAX_MANIFEST_BYTES = 1 << 30
# An archive is refused when it unpacks to more than the allowance and past the ratio as well.
MAX_EXPANSION = 200
EXPANSION_ALLOWANCE = 1 << 30

FILE_TOO_LARGE = f"larger than the limit of {MAX_FILE_BYTES >> 20} MB"
TOO_MANY_PIXELS = f"more than the limit of {MAX_PIXELS // 10**6} megapixels"
TOO_MANY_PAGES = f"this page and the rest pass {MAX_PIXELS_IN_PAGES // 10**6:,} megapixels in all"
