"""The HTTP client for releases. It adds nothing to a request and remembers nothing of one."""

import aiohttp

_KEEP_ALIVE = 1.5
"""Seconds. Under the 2 s of the hastiest common server, so we never reuse what it is closing."""


def session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        timeout=aiohttp.ClientTimeout(),
        max_field_size=64 << 10,
    )
