"""The sticky split of users between two releases."""

from hashlib import sha256

BUCKETS = 10_000


def bucket(salt: str, unit: str) -> int:
    hashed = sha256(f"{salt}\0{unit}".encode(errors="surrogateescape")).digest()
    return int.from_bytes(hashed[:8], "big") % BUCKETS


def buckets_in(percent: float) -> int:
    """The candidate gets the buckets below this, so raising the percent only adds users."""
    return round(percent * BUCKETS / 100)
