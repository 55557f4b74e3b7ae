import hashlib

import pytest
from lastgood.core.routing.split import bucket, buckets_in


def test_the_bucket_is_the_documented_hash():
    first_bytes = hashlib.sha256("salt\0üser".encode()).hexdigest()[:16]

    assert bucket("salt", "üser") == int(first_bytes, 16) % 10_000


@pytest.mark.parametrize(("percent", "expected"), [(0, 0), (0.07, 35), (5, 2_500), (100, 50_000)])
def test_the_share_of_users_is_the_percentage(percent, expected):
    chosen = sum(bucket("salt", f"user-{n}") < buckets_in(percent) for n in range(50_000))

    assert abs(chosen - expected) <= 3 * (expected * (1 - percent / 100)) ** 0.5
