"""The sequential tests, and the checks built on them."""
