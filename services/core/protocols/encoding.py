"""Undoes a Content-Encoding, within a limit on the result."""

import zlib

from ..errors import BadInput, TooLarge

MAX_REQUEST = 32 << 20
MAX_ANSWER = 8 << 20
"""Of an answer that is graded. One that is only passed on to a client may be any size."""

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def decode(body: bytes, encoding: str, limit: int) -> bytes | None:
    """None if the body is damaged, too large, or in an encoding other than gzip or deflate."""
    if encoding.lower() in ("", "identity"):
        return body
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        plain = stream.decompress(body, limit)
    except zlib.error:
        return None
    return plain if stream.eof else None


def request_body(sent: bytes, encoding: str | None) -> bytes:
    body = decode(sent, encoding, MAX_REQUEST) if encoding else sent
    if body is None:
        raise BadInput(f"a compressed body must be gzip, and under {MAX_REQUEST >> 20} MiB")
    return body


def too_large() -> TooLarge:
    return TooLarge(f"the body is over the limit of {MAX_REQUEST >> 20} MiB")
