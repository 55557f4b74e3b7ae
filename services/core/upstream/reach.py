"""Whether a release is listening. It only connects, since any request might have effects."""

import asyncio

from yarl import URL

_TIMEOUT = 3


async def why_unreachable(base_url: str) -> str | None:
    url = URL(base_url)
    try:
        async with asyncio.timeout(_TIMEOUT):
            _, writer = await asyncio.open_connection(
                url.raw_host, url.port, ssl=url.scheme == "https" or None
            )
    except TimeoutError:
        return f"no connection within {_TIMEOUT} s"
    except ConnectionRefusedError:
        return "connection refused"
    except OSError as error:
        return error.strerror or str(error)
    writer.transport.abort()
    return None
